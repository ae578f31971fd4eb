"""The options of the commands that fit and map. Most are made from the dataclasses that check them."""

from pathlib import Path
from typing import Any

import click

from hsitools.cli.options import Decorator, json_option, overwrite_option, quiet_option, together
from hsitools.contract.method import Option, describe_options
from hsitools.engine.settings import Settings
from hsitools.errors import flag


def from_dataclass(options: type, leave_out: tuple[str, ...] = ()) -> Decorator:
    return together(*(_click_option(o) for o in describe_options(options) if o.name not in leave_out))


def _click_option(option: Option) -> Decorator:
    spelling = flag(option.name)
    if option.kind is bool:
        both = f"{spelling}/--no-{spelling[2:]}"
        return click.option(both, option.name, default=option.default, help=option.help, show_default=True)
    kind: Any = click.Path(path_type=Path) if option.kind is Path else option.kind
    kind = click.Choice(option.choices) if option.choices else kind
    return click.option(
        spelling,
        option.name,
        type=kind,
        default=option.default,
        multiple=option.repeatable,
        help=option.help,
        show_default=True,
    )


classify_all_option = click.option(
    "--classify-all", is_flag=True, help="Give every pixel a trained class, even one far outside the labels."
)

running_options = together(
    from_dataclass(Settings, leave_out=("progress",)),
    quiet_option,
)


def output_options(classes: bool = True, clusters: bool = True) -> Decorator:
    """Without `classes` or `clusters`, the options for those are hidden."""
    of_classes = {
        "--confidence": "Also write the probability of each pixel's class, or sam's angle to it (.tif).",
        "--memberships": "Also write each class's probability (.tif).",
        "--legend": "Name and merge classes by this edited legend (.csv).",
    }
    return together(
        click.argument("scenes", metavar="SCENE...", nargs=-1, required=True),
        click.option(
            "-o", "--output", metavar="PATH", help="The map; for several scenes, a folder. [default: here]"
        ),
        overwrite_option,
        *(
            click.option(name, metavar="FILE", help=text, hidden=not classes)
            for name, text in of_classes.items()
        ),
        click.option("--report", metavar="FILE", help="Also write a page about the map (.html)."),
        click.option(
            "--resample",
            is_flag=True,
            default=None,
            help="Resample another sensor's scenes to the model's bands.",
        ),
        click.option(
            "--level/--no-level",
            default=None,
            help="Also level flight lines that do not overlap, by their mean spectra; or level none.  "
            "[default: those that overlap]",
        ),
        click.option(
            "--keep-stripes",
            is_flag=True,
            default=None,
            hidden=not clusters,
            help="Cluster without removing sensor stripes.",
        ),
        json_option,
    )
