"""Whether a legend table may name a model's clusters. Each fit numbers its clusters in its own way."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from hsitools.errors import HsiError, OptionError
from hsitools.identity import fingerprint
from hsitools.jobs.outputs import stamp_on
from hsitools.legend import FitMark, Legend
from hsitools.maps.open import Map, open_map
from hsitools.models.classes import Classes
from hsitools.models.model import Model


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
    names = table.edit(model.output.possible)[0].names
    if names == model.output.possible.names or table.fits or not model.legend.clusters:
        return
    if (replaced := list(replaced)) and not any(map(stamp_on, replaced)):
        logging.getLogger("hsitools").warning(
            f"{legend} does not say which fit it names, and each fit numbers its clusters anew. Check the "
            "names in the map; to keep those of an earlier map, use `hsitools apply` with its model."
        )
    for other in _of_other_fits(replaced, model):
        # The table can only be for a map that has had it, that has other names, or that has as many clusters.
        edited = other.legend.names == names or not other.legend.clusters
        if other.clustered and (edited or other.legend.largest == model.legend.largest):
            raise HsiError(
                f"The new clusters are not those of {other.scene.name}, so {legend} would misname them.\n"
                "Keep the old ones with `hsitools apply`, or run without --legend and name the new ones."
            )


def changes_classes(legend: Path) -> bool:
    """Whether a table for clusters does more than choose their colours."""
    from hsitools.maps.table import Table

    table = Table.read(legend)
    clusters = Legend.build(table.rows, clusters=True)
    return table.edit(clusters)[0].names != clusters.names


def made_all(model: Model, maps: Iterable[Path]) -> bool:
    """Whether none of the maps comes from another fit."""
    return not any(_of_other_fits(maps, model))


def _of_other_fits(maps: Iterable[Path], model: Model) -> Iterator[Map]:
    mark = _mark(model)
    opened = (open_map(path) for path in maps if stamp_on(path))
    return (other for other in opened if other.fit and not other.fit.agrees_with(mark))


def _mark(model: Model) -> FitMark:
    return FitMark.of(model.key, meaning_of(model))
