"""The style of a raster of values: `map.qml`, which QGIS loads with `map.tif`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from hsitools.colors import RAMP
from hsitools.grid import Grid, Window
from hsitools.io.files.atomic import PathLike
from hsitools.io.rasters import vrt
from hsitools.io.rasters.cog import Tiles
from hsitools.wording import figure

SAMPLE = 100_000
MARK = b'<qgis writer="hsitools"'
"""QGIS leaves it out when it saves a style, which is the user's from then on."""


def style_files(raster: PathLike) -> list[Path]:
    """The style that goes with a raster and is replaced with it. None if the user's own has that name."""
    path = Path(raster).with_suffix(".qml")
    try:
        with path.open("rb") as file:
            return [path] if file.read(len(MARK)) == MARK else []
    except FileNotFoundError:
        return [path]
    except OSError:
        return []


def copy_style(raster: PathLike, other: Path) -> None:
    """Give `other` the style that was written for `raster`, if that is still there."""
    for path in filter(Path.exists, style_files(raster)):
        other.with_suffix(".qml").write_bytes(path.read_bytes())


class Style:
    """Components in red, green and blue. Of any other bands, the first along a ramp."""

    def __init__(self, grid: Grid, names: Sequence[str], units: Sequence[str]) -> None:
        self._names, self._unit = names[:3], next(iter(units), "")
        self._step = math.ceil(math.sqrt(grid.whole.size / SAMPLE))
        self._samples: list[np.ndarray] = []

    def sampling(self, tiles: Tiles) -> Iterator[tuple[Window, np.ndarray]]:
        """The tiles. The pixels that it keeps lie on one lattice, however the grid is tiled."""
        for window, tile in tiles:
            rows, columns = (
                slice(-edge % self._step, None, self._step) for edge in (window.top, window.left)
            )
            self._samples.append(tile[rows, columns, :3].astype(float))
            yield window, tile

    def write(self, raster: Path, least: float, most: float) -> None:
        """`least` and `most` are those of the whole first band, and NaN if it has no value."""
        sample = np.concatenate([part.reshape(-1, len(self._names)) for part in self._samples])
        bands = [band[np.isfinite(band)] for band in sample.T]
        root = Element("qgis", writer="hsitools", version="3.22.0", styleCategories="Symbology")
        pipe = SubElement(root, "pipe")
        if _are_components(self._names, bands):
            _add_composite(pipe, bands)
        else:
            _add_ramp(pipe, *self._range(bands[0], least, most))
        # Or else a vector file of the same name would take this for its own style.
        SubElement(root, "layerGeometryType").text = "4"
        vrt.save(root, raster.with_suffix(".qml"))

    def _range(self, values: np.ndarray, least: float, most: float) -> tuple[float, float]:
        if self._unit == "fraction" or not np.isfinite([least, most]).all():
            return 0, 1
        # What matters among scores is rare and high.
        shares = (50, 99.9) if self._unit == "score" else (2, 98)
        low, high = np.percentile(values, shares).tolist() if len(values) else (0, 0)
        return (low, high) if low < high else (least, most if least < most else least + (abs(least) or 1))


def _are_components(names: Sequence[str], bands: list[np.ndarray]) -> bool:
    """Such as PC 1, PC 2 and PC 3. The memberships of numbered clusters are never negative."""
    numbered = re.fullmatch(r"(.+) 1\n\1 2\n\1 3", "\n".join(names))
    return bool(numbered) and all(map(len, bands)) and any(band.min() < 0 for band in bands)


def _add_composite(pipe: Element, bands: list[np.ndarray]) -> None:
    renderer = SubElement(pipe, "rasterrenderer", type="multibandcolor", opacity="1", alphaBand="-1")
    for number, (color, band) in enumerate(zip(("red", "green", "blue"), bands, strict=True), 1):
        renderer.set(f"{color}Band", str(number))
        stretch = SubElement(renderer, f"{color}ContrastEnhancement")
        for tag, value in zip(("minValue", "maxValue"), np.percentile(band, (2, 98)).tolist(), strict=True):
            SubElement(stretch, tag).text = repr(value)
        SubElement(stretch, "algorithm").text = "StretchToMinimumMaximum"


def _add_ramp(pipe: Element, low: float, high: float) -> None:
    ends = {"classificationMin": repr(float(low)), "classificationMax": repr(float(high))}
    renderer = SubElement(
        pipe, "rasterrenderer", ends, type="singlebandpseudocolor", band="1", opacity="1", alphaBand="-1"
    )
    shader = SubElement(
        SubElement(renderer, "rastershader"),
        "colorrampshader",
        colorRampType="INTERPOLATED",
        clip="0",
        minimumValue=repr(float(low)),
        maximumValue=repr(float(high)),
    )
    for value, color in zip(np.linspace(low, high, len(RAMP)).tolist(), RAMP, strict=True):
        SubElement(shader, "item", value=repr(value), color=color, alpha="255", label=figure(value))
