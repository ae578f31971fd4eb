import csv
import io
import shlex
from typing import Any

import click
from click.core import ParameterSource

from hsitools.cli.job_options import running_options
from hsitools.cli.options import input_options, json_option, overwrite_option
from hsitools.cli.printing import echo, print_json, print_table
from hsitools.cli.run import cluster_count, method_command
from hsitools.contract.registry import registry
from hsitools.errors import OptionError
from hsitools.wording import counted


def method_of(text: str) -> tuple[str, dict[str, Any]]:
    """The name and the options in "svm --cost 10", read as `hsitools run` reads them."""
    lexer = shlex.shlex(text, posix=True)
    # A backslash is part of a Windows path.
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        name, *words = list(lexer) or [""]
        run = method_command(registry().method(name))
        run.params = [param for param in run.params if isinstance(param, click.Option)]
        parsed = run.make_context(name, words, help_option_names=[])
    except OptionError:
        raise
    except (ValueError, click.UsageError) as error:
        problem = error.format_message() if isinstance(error, click.UsageError) else error
        raise OptionError(f"In --method {text!r}: {problem}") from error
    return name, typed_options(parsed)


def typed_options(ctx: click.Context) -> dict[str, Any]:
    typed = ParameterSource.COMMANDLINE
    return {key: value for key, value in ctx.params.items() if ctx.get_parameter_source(key) is typed}


@click.command("benchmark")
@click.argument("scene")
@click.argument("truth")
@click.option(
    *("-m", "--method", "methods"),
    metavar="METHOD",
    multiple=True,
    required=True,
    help='A method, with any options in the same quotes: "svm --spatial". May be given several times.',
)
@click.option(
    *("--split", "splits"),
    metavar="N%|N|halves|regions|all",
    multiple=True,
    help="What trains: a random share or count of each class; its western half; or half of its polygons or "
    "regions. all scores clustering on every pixel. May be given several times.  "
    "[default: 10%, 10 and halves; all if every method clusters]",
)
@click.option("--seeds", type=int, default=5, show_default=True, help="Runs of each, with seeds from 0.")
@click.option(
    "--buffer",
    type=int,
    default=4,
    show_default=True,
    help="In halves and regions, pixels up to this far from a training pixel are not scored.",
)
@click.option(
    *("-k", "--clusters"),
    metavar="N|auto",
    callback=cluster_count,
    help="How many clusters to find.  [default: the truth's classes]",
)
@click.option("--label-field", metavar="NAME", help="The field or variable of TRUTH that holds the class.")
@click.option("--min-cover", type=float, help="The share of a pixel that its class must cover.")
@click.option(
    *("--format", "form"),
    type=click.Choice(["table", "csv", "markdown"]),
    default="table",
    show_default=True,
    help="How to print the result.",
)
@click.option("-o", "--output", metavar="FILE", help="Also write the result (.csv, .md or .json).")
@overwrite_option
@json_option
@input_options
@running_options
@click.pass_context
def command(ctx: click.Context, form: str, as_json: bool, quiet: bool, **_: Any) -> None:
    """Compare methods over splits and seeds.

    Prints the mean ± standard deviation of overall accuracy, average accuracy and kappa. Beside each split
    stands a baseline that uses no spectra. TRUTH takes any form that labels do.
    """
    from hsitools.benchmarking.results import COLUMNS, HEADER
    from hsitools.benchmarking.run import benchmark
    from hsitools.io.files.tables import protect

    if as_json and form != "table":
        raise OptionError(f"--json and --format {form} were both given. Give one of them.")
    options = {
        key: value for key, value in typed_options(ctx).items() if key not in ("form", "as_json", "quiet")
    }
    # Bare names may share one --method.
    texts = [part for text in options["methods"] for part in ([text] if " -" in text else text.split(","))]
    options["methods"] = list(map(method_of, texts))
    result = benchmark(**options, progress=not quiet)

    if as_json:
        print_json(result.as_dict())
    elif form == "table":
        print_table(HEADER, [row.cells() for row in result.rows], HEADER[:2])
        if len(result.seeds) > 1:
            echo(f"Means ± standard deviations over {counted(len(result.seeds), 'seed')}.")
    elif form == "csv":
        for record in [COLUMNS, *result.records()]:
            cells = [protect(cell) if isinstance(cell, str) else cell for cell in record]
            csv.writer(line := io.StringIO()).writerow(cells)
            echo(line.getvalue().removesuffix("\r\n"))
    else:
        for text in result.markdown().splitlines():
            echo(text)
    failed = any(row.error for row in result.rows)
    for note in result.notes if failed or not (quiet or as_json) else ():
        echo(note, err=as_json or form != "table")
    ctx.exit(int(failed))
