"""The page about how right a map of classes is, to send with it."""

from __future__ import annotations

from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools import __version__
from hsitools.io.files.atomic import PathLike
from hsitools.maps.area import PixelAreas
from hsitools.maps.open import Map
from hsitools.reports.page import frame_of, write_page
from hsitools.reports.pictures import indexed

if TYPE_CHECKING:
    from hsitools.accuracy.assessment import Assessment
    from hsitools.accuracy.classes import Evaluation

MOST_POINTS = 3000
WIDEST_MATRIX = 40
NO_COLOR = "#8994a2"


def write_assessment(
    path: PathLike, result: Assessment | Evaluation, source: Map, thinned: np.ndarray
) -> None:
    """`thinned` (h, w) is the picture of the map. Files go by their names alone: the page is for others."""
    grid, figures = source.grid, result.as_dict()
    colors = {value: entry.color for value, entry in source.entries.items()}
    if "areas" in figures:
        values = [row["values"] for row in figures["classes"]]
    else:
        pairs = figures["pairs"]
        values = [[pair["value"] for pair in pairs if pair["class"] == name] for name in result.names]
    notes, names = (
        list(result.notes),
        {name: PurePath(name).name for name in (source.scene.name, result.truth)},
    )
    for long, short in names.items():
        notes = [note.replace(long, short) for note in notes]
    write_page(
        path,
        "assessment" if "areas" in figures else "agreement",
        result=result,
        figures=figures,
        title=names[source.scene.name],
        truth=names[result.truth],
        notes=notes,
        grid=grid,
        frame=frame_of(grid, PixelAreas.of(grid)),
        legend=source.legend,
        map=indexed(thinned, source.legend.palette),
        coarse=max(thinned.shape) < 600,
        swatches=[{"color": colors.get(own[0], NO_COLOR) if own else NO_COLOR} for own in values],
        dots=_dots(result, source) if "areas" in figures else [],
        matrix_fits=len(result.names) <= WIDEST_MATRIX,
        version=__version__,
    )


def _dots(result: Any, source: Map) -> list[dict[str, Any]]:
    """Each point's place as shares of the picture, unless they are too many to tell apart."""
    if len(result.places) > MOST_POINTS:
        return []
    rows, columns = np.divmod(result.places, source.grid.width)
    places = (columns + 0.5) / source.grid.width, (rows + 0.5) / source.grid.height
    dots = [{"x": x, "y": y, "right": right} for x, y, right in zip(*places, result.right, strict=True)]
    return sorted(dots, key=lambda dot: not dot["right"])
