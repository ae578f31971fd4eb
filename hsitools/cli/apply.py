from typing import Any

import click

from hsitools.cli.job_options import classify_all_option, output_options, running_options
from hsitools.cli.options import input_options
from hsitools.cli.summary import finish


@click.command("apply")
@click.argument("model")
@output_options()
@click.option(
    "--adapt",
    is_flag=True,
    default=None,
    help="Carry a supervised model to another date or sensor, with no new labels. Implies --resample.",
)
@classify_all_option
@input_options
@running_options
def command(as_json: bool, quiet: bool, **options: Any) -> None:
    """Map scenes with a saved model."""
    from hsitools.jobs.run import apply

    finish(apply(progress=not quiet, **options), as_json, quiet)
