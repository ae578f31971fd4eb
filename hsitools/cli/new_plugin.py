from pathlib import Path

import click


@click.command("new-plugin")
@click.argument("name")
def command(name: str) -> None:
    """Write an installable plugin with a working method NAME."""
    from hsitools.scaffold import new_plugin

    folder = new_plugin(name, Path())
    click.echo(
        f"Wrote {folder}. Next:\n  pip install -e ./{name}\n  hsitools run {name} scene.tif\n  pytest {name}"
    )
