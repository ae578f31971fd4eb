from typing import Any

import click

from hsitools.cli.options import input_options, json_option, overwrite_option, quiet_option, workers_option
from hsitools.cli.printing import echo, print_json, print_table
from hsitools.wording import counted

LISTED = 40


@click.command("spectra")
@click.argument("scene")
@click.option(
    "--by", metavar="FILE", required=True, multiple=True, help="A map, or labels: a raster, vectors or a CSV."
)
@click.option("--label-field", metavar="FIELD", help="The field with the class, or with --each the name.")
@click.option("--each", is_flag=True, help="A spectrum for every polygon, point or connected object.")
@click.option("-o", "--output", metavar="FILE", required=True, help="A table (.csv) or ENVI library (.sli).")
@overwrite_option
@input_options
@workers_option
@quiet_option
@json_option
def command(by: tuple[str, ...], quiet: bool, as_json: bool, **options: Any) -> None:
    """Write the mean spectrum, deviation and count of each class."""
    from hsitools.extraction.spectra import spectra

    result = spectra(by=list(by), progress=not quiet, **options)
    names, pixels, notes = result["name"].values.tolist(), result["pixels"].values.tolist(), result.notes
    if as_json:
        counts = {"spectra": len(names), "bands": result.sizes["band"]}
        print_json({"output": options["output"], **counts, "names": names, "pixels": pixels, "notes": notes})
    elif not quiet:
        if len(names) <= LISTED:
            print_table(
                ["Name", "Pixels"], [[a, f"{n:,}"] for a, n in zip(names, pixels, strict=True)], ["Name"]
            )
        for note in notes:
            echo(note)
        echo(f"Wrote {options['output']}: {counted(len(names), 'mean')} of {counted(sum(pixels), 'pixel')}")
