from pathlib import Path
from typing import Any

import click

from hsitools.cli.job_options import classify_all_option, from_dataclass, output_options, running_options
from hsitools.cli.options import Decorator, input_options, together
from hsitools.cli.summary import finish
from hsitools.contract.method import Method
from hsitools.contract.registry import registry
from hsitools.contract.task import TASKS, Task
from hsitools.errors import flag
from hsitools.fitting.options import CLUSTERS, FitOptions


def cluster_count(ctx: click.Context, param: click.Parameter, text: str | None) -> int | str | None:
    if text is None:
        return None
    if text.lower() != "auto" and not text.isdecimal():
        raise click.BadParameter(f"{text!r} is neither a whole number nor auto.")
    return int(text) if text.isdecimal() else "auto"


def _one_or_all(ctx: click.Context, param: click.Parameter, files: tuple[str, ...]) -> Any:
    return list(files) if len(files) > 1 else next(iter(files), None)


endmembers_option = click.option(
    "--endmembers", metavar="FILE", help="Also write the endmembers as a library (.csv, or .sli for ENVI)."
)


def task_options(task: Task) -> Decorator:
    """What a task does not learn from is hidden, and accepted only to say why it is of no use."""
    files = {
        "labels": "Training labels: a raster, a vector file or a CSV. May be given several times.",
        "library": "A spectral library: a file or a folder. May be given several times.",
    }
    unused = [
        *(() if files.keys() & set(task.learns_from) else ["label_field"]),
        *(() if "library" in task.learns_from else ["material"]),
        *(() if task.targets else ["validate"]),
        *(() if task.targets == "classes" else ["min_cover"]),
        *(() if task.targets == "numbers" else ["extrapolate"]),
        *(() if task.spatial else ["spatial", "spatial_radius"]),
    ]
    return together(
        click.option(
            *("-k", "--clusters"),
            metavar="N" if task.endmembers else "N|auto",
            callback=cluster_count,
            hidden="clusters" not in task.learns_from,
            help="How many endmembers to find."
            if task.endmembers
            else f"How many clusters to find.  [default: {CLUSTERS}]",
        ),
        *(
            click.option(
                flag(name),
                metavar="FILE",
                multiple=True,
                callback=_one_or_all,
                hidden=name not in task.learns_from,
                help=text,
            )
            for name, text in files.items()
        ),
        from_dataclass(FitOptions, leave_out=tuple(unused)),
        *([classify_all_option] if task.targets == "classes" else []),
        *([endmembers_option] if task.endmembers else []),
    )


def method_command(method: Method) -> click.Command:
    @click.command(method.name, help=method.summary, short_help=method.summary)
    @output_options(TASKS[method.task].classes, method.task == "cluster")
    @input_options
    @task_options(TASKS[method.task])
    @click.option("--per-scene", is_flag=True, help="Fit a model for each scene, instead of one for all.")
    @from_dataclass(method.options)
    @running_options
    def fit_and_map(as_json: bool, quiet: bool, **options: Any) -> None:
        from hsitools.jobs.run import run

        finish(run(method.name, progress=not quiet, **options), as_json, quiet)

    # The method's own option comes later than the core's of the same name, and takes its place.
    fit_and_map.params = list({parameter.name: parameter for parameter in fit_and_map.params}.values())
    return fit_and_map


class Methods(click.Group):
    """A subcommand for each installed method."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(registry().methods)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first, methods = args[0] if args else "", self.list_commands(ctx)
        option_or_file = first.startswith("-") or Path(first).suffix
        if option_or_file and first not in (*ctx.help_option_names, *methods) and not ctx.resilient_parsing:
            ctx.fail(f"The method comes first, not {first!r}. Give one of {', '.join(methods)}.")
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if ctx.resilient_parsing and cmd_name not in registry().methods:
            return None
        return method_command(registry().method(cmd_name))


@click.group("run", cls=Methods, subcommand_metavar="METHOD SCENE...")
def command() -> None:
    """Fit a method, then map the scenes.

    Writes scene_METHOD.tif and scene_METHOD.model here. `hsitools run METHOD --help` lists the options.
    """
