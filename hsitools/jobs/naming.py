"""Whether a legend table may name a model's clusters. Each fit numbers its clusters in its own way."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hsitools.errors import HsiError, OptionError
from hsitools.identity import fingerprint
from hsitools.jobs.outputs import stamp_on
from hsitools.legend import FitMark, Legend
from hsitools.maps.open import Map, open_map
from hsitools.models.classes import Classes
from hsitools.models.model import Model

if TYPE_CHECKING:
    from hsitools.maps.table import Table


def meaning_of(model: Model, legend_digest: str | None = None) -> str:
    """A key for what a map's values stand for."""
    return fingerprint(model.digest, legend_digest)


def check_legend(legend: Path | None, model: Model, replaced: Iterable[Path] = ()) -> None:
    """Refuse a table that does not suit the model, or that was written for another's clusters.

    A table made by hand does not say whose clusters it names. They are taken to be those of the maps
    that a new fit is about to replace, if there are such maps.
    """
    if legend is None:
        return
    if not isinstance(model.output, Classes):
        raise OptionError(f"{model.method} gives values, not classes, so it takes no --legend.")
    from hsitools.maps.table import Table

    table = Table.read(legend)
    table.require_fit(_mark(model), f"this {model.method} model")
    if not _changes_classes(table, model.output.possible) or table.fits or not model.legend.clusters:
        return
    if (replaced := list(replaced)) and not any(map(stamp_on, replaced)):
        logging.getLogger("hsitools").warning(
            f"{legend} does not say which fit it names, and each fit numbers its clusters anew. Check the "
            "names in the map; to keep those of an earlier map, use `hsitools apply` with its model."
        )
    for other in _of_other_fits(replaced, model):
        if other.clustered and (not other.legend.clusters or other.legend.largest == model.legend.largest):
            raise HsiError(
                f"The new clusters are not those of {other.scene.name}, so {legend} would misname them.\n"
                "Keep the old ones with `hsitools apply`, or run without --legend and name the new ones."
            )


def gives_names(legend: Path) -> bool:
    """Whether a table for clusters does more than choose their colours."""
    from hsitools.maps.table import Table

    table = Table.read(legend)
    return _changes_classes(table, Legend.build(table.rows, clusters=True))


def _changes_classes(table: Table, legend: Legend) -> bool:
    """Whether it names any, merges any, or sends any to nodata."""
    return table.edit(legend)[0].names != legend.names


def made_all(model: Model, maps: Iterable[Path]) -> bool:
    """Whether none of the maps comes from another fit."""
    return not any(_of_other_fits(maps, model))


def _of_other_fits(maps: Iterable[Path], model: Model) -> Iterator[Map]:
    mark = _mark(model)
    opened = (open_map(path) for path in maps if stamp_on(path))
    return (other for other in opened if other.fit and not other.fit.agrees_with(mark))


def _mark(model: Model) -> FitMark:
    return FitMark.of(model.key, meaning_of(model))
