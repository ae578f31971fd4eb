from typing import Any

import click

from hsitools.cli.options import input_options, json_option, overwrite_option, quiet_option, workers_option
from hsitools.cli.printing import echo, print_json
from hsitools.wording import counted


@click.command("convert")
@click.argument("scenes", metavar="SCENE...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    required=True,
    help="A .tif, .hdr or .zarr; for several scenes, a folder.",
)
@click.option("--stack", is_flag=True, help="Join the bands of all the files, in the order given.")
@click.option("--like", metavar="SCENE", help="Resample to the bands of this scene, header or list.")
@click.option("--white", metavar="FILE", help="Divide by this white reference, column by column.")
@click.option("--dark", metavar="FILE", help="Subtract this dark reference, column by column.")
@click.option("--clip", metavar="FILE", help="Crop to these polygons or this raster, with nodata outside.")
@click.option("--north-up", is_flag=True, help="Turn the grid north up, by nearest neighbour.")
@click.option(
    "--compress",
    type=click.Choice(["deflate", "zstd", "lz4", "none"]),
    help="Lossless. lz4 is for Zarr alone. [default: deflate for .tif, zstd for .zarr, none for .hdr]",
)
@click.option("--interleave", type=click.Choice(["bip", "bil", "bsq"]), help="Of ENVI data. [default: bip]")
@click.option(
    "--format", type=click.Choice(["tif", "hdr", "zarr"]), help="Of files in a folder. [default: tif]"
)
@overwrite_option
@json_option
@input_options
@workers_option
@quiet_option
def command(as_json: bool, quiet: bool, **options: Any) -> None:
    """Write scenes as COG, ENVI or Zarr cubes.

    Values, wavelengths, widths, bad bands, scale, nodata and position are kept. Bands that the input
    options leave out are not written, and pixels that they mask are nodata.
    """
    from hsitools.conversion.convert import convert

    cubes = convert(progress=not quiet, **options)
    if as_json:
        print_json({"cubes": cubes})
        return
    for cube in [] if quiet else cubes:
        stored = (cube["interleave"] or "").upper() or cube["compress"].replace("none", "uncompressed")
        echo(
            f"Wrote {' and '.join(cube['files'])}: {cube['width']:,} × {cube['height']:,} pixels, "
            f"{counted(cube['bands'], 'band')} of {cube['dtype']}, nodata {cube['nodata'] or 'none'} "
            f"({cube['format']}, {stored})"
        )
    if options["white"] and not quiet:
        echo(f"Values are reflectance relative to {options['white']}.")
