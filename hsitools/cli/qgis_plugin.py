import click

from hsitools.cli.options import overwrite_option
from hsitools.cli.printing import echo
from hsitools.wording import counted


@click.command("qgis-plugin")
@click.option(
    "-o", "--output", metavar="FILE", default="hsitools.zip", show_default=True, help="The zip to write."
)
@overwrite_option
@click.pass_context
def command(ctx: click.Context, output: str, overwrite: bool) -> None:
    """Write a plugin that puts every method in QGIS's Processing Toolbox.

    The plugin runs this installation of hsitools, so make it on the computer where QGIS is.
    """
    from hsitools.qgis.pack import write_plugin

    main = ctx.find_root().command
    assert isinstance(main, click.Group)
    echo(f"Wrote {output}, with {counted(len(write_plugin(main, output, overwrite)), 'algorithm')}.")
    echo("In QGIS, choose Plugins > Manage and Install Plugins > Install from ZIP.")
