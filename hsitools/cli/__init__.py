"""The `hsitools` command. Each subcommand is a module here, with a click command named `command`."""

import errno
import logging
import re
import warnings
from copy import copy
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from hsitools import __version__
from hsitools.cli.printing import echo
from hsitools.errors import HsiError, OptionError
from hsitools.io.files.sharing import keeping_files_open
from hsitools.wording import CONTROLS, printable, some

COMMANDS = (
    *("sample", "info", "view", "plugins", "run", "apply", "features", "convert", "points", "evaluate"),
    *("legend", "relabel", "vectorize", "report", "spectra", "benchmark", "cache", "new-plugin"),
    "qgis-plugin",
)


def one_line(message: str) -> str:
    """A message's own line break cannot be told from one in a name, so none is printed."""
    return printable(re.sub(r"(?<=[.?])\n", " ", message))


def warning_line(message: object, *_: Any, **__: Any) -> str:
    return f"Warning: {one_line(str(message))}\n"


def refuse_repeats(parent: click.Context, command: click.Command | None, args: list[str]) -> None:
    """Stop where an option of one value is given several, of which click would keep the last."""
    if command is None:
        return
    ctx = click.Context(command, parent, command.name, resilient_parsing=True)
    params = [copy(param) for param in command.params]
    single = [p for p in params if isinstance(p, click.Option) and not (p.multiple or p.count)]
    for option in single:
        option.multiple = True
    given, rest, _ = click.Command(command.name, params=params).make_parser(ctx).parse_args(list(args))
    for option in single:
        values = list(dict.fromkeys(given.get(option.name or "", ())))
        if len(values) > 1 and option.secondary_opts:
            ctx.fail(f"{option.opts[-1]} and {option.secondary_opts[-1]} were both given. Give one of them.")
        if len(values) > 1:
            from hsitools.io.files.file import redact

            listed = some([redact(value) for value in values])
            ctx.fail(f"{option.opts[-1]} was given more than once ({listed}), but takes one value. Give one.")
    if isinstance(command, click.Group) and rest:
        refuse_repeats(ctx, command.get_command(ctx, rest[0]), rest[1:])


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        echo(f"Warning: {one_line(record.getMessage())}", err=True)


class Main(click.Group):
    """Loads a subcommand only when it is asked for, and turns expected errors into short messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"hsitools.cli.{cmd_name.replace('-', '_')}").command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        # click suggests only among commands that are already loaded.
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from hsitools.contract.registry import registry

            close = (
                [f"run {args[0]}"] if args[0] in registry().methods else get_close_matches(args[0], COMMANDS)
            )
            if close:
                ctx.fail(f"No such command {args[0]!r}. Did you mean `hsitools {close[0]}`?")
        name, command, rest = super().resolve_command(ctx, args)
        if not ctx.resilient_parsing:
            refuse_repeats(ctx, command, rest)
        return name, command, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Users add --debug to the end of the command that failed, so it is accepted anywhere.
        end = args.index("--") if "--" in args else len(args)
        rest = [arg for arg in args[:end] if arg != "--debug"] + args[end:]
        return super().parse_args(ctx, rest if rest == args else ["--debug", *rest])

    def invoke(self, ctx: click.Context) -> Any:
        logger, handler = logging.getLogger("hsitools"), Warnings()
        logger.addHandler(handler)
        # Libraries quote names and paths too.
        usual, warnings.formatwarning = warnings.formatwarning, warning_line
        try:
            with keeping_files_open():
                return super().invoke(ctx)
        except (HsiError, OSError) as error:
            if ctx.params["debug"] or getattr(error, "errno", None) == errno.EPIPE:
                raise
            failure = click.UsageError if isinstance(error, OptionError) else click.ClickException
            raise failure(one_line(str(error))) from error
        except click.ClickException as error:
            if isinstance(error, click.exceptions.NoArgsIsHelpError) or not CONTROLS.search(error.message):
                raise
            failure = click.UsageError if isinstance(error, click.UsageError) else click.ClickException
            raise failure(one_line(error.format_message())) from error
        finally:
            logger.removeHandler(handler)
            warnings.formatwarning = usual


@click.group("hsitools", cls=Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
@click.version_option(__version__, prog_name="hsitools")
def main(debug: bool) -> None:
    """Turn georeferenced hyperspectral scenes into maps."""
