import signal
from typing import Any

import click

from hsitools.cli.options import input_options
from hsitools.cli.printing import echo


@click.command("view")
@click.argument("scene")
@click.option("--map", metavar="MAP", help="A map of classes, or a raster of values, to lay on top.")
@click.option("--library", metavar="LIB", help="A spectral library, for the best matches of what you click.")
@click.option(
    "--port", type=int, default=0, metavar="N", help="The port to listen on. [default: any free one]"
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@input_options
def command(no_browser: bool, **options: Any) -> None:
    """Look at a scene, name classes, draw and train, in the browser.

    The first line printed is the page's address, which works on this computer alone. Files are saved in
    the current folder. Ctrl-C stops it.
    """
    from hsitools.view.viewer import view

    with view(browser=not no_browser, **options) as viewer:
        # Being killed, or losing the terminal, also leaves time to rescue unsaved work.
        for name in {"SIGTERM", "SIGHUP", "SIGBREAK"} & set(dir(signal)):
            if signal.getsignal(number := getattr(signal, name)) != signal.SIG_IGN:
                signal.signal(number, signal.default_int_handler)
        echo(viewer.url)
        echo("Press Ctrl-C to stop.", err=True)
        viewer.wait()
