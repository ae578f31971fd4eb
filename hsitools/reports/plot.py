"""Maps, rasters of values, scenes and libraries, drawn with matplotlib."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.colors import distinct_colors
from hsitools.errors import HsiError, OptionError
from hsitools.grid import Grid, Window, round_up
from hsitools.io.formats.open import open_raster_or_cube
from hsitools.io.libraries.open import is_library, read_library
from hsitools.io.scenes.nodata import offered_bands, read_pixels, screen
from hsitools.io.scenes.open import open_scene
from hsitools.io.scenes.survey import bad_bands
from hsitools.io.scenes.values import missing_values
from hsitools.maps.open import Map, open_map
from hsitools.maps.values import ValueMap, holds_values, open_values
from hsitools.reports.charts import with_gaps
from hsitools.reports.composite import Composite, span
from hsitools.scene import Scene
from hsitools.wording import some

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

LARGEST_SIDE = 2000
LEGEND_ROWS = 25
MOST_NAMES = 100
MOST_NAMED_SPECTRA = 20
TILE_BYTES = 64 * 10**6


def plot(labels: Any, ax: Axes | None = None, band: int | str | Sequence[int] | None = None) -> Axes:
    """Draw a map with its legend, a raster of values, a scene or a spectral library, and return the axes.

    Rasters are drawn in their own coordinates, and large ones are thinned to 2000 pixels a side.
    A scene is in true colour if it has the bands for that, and otherwise in false colour.

    Args:
        labels: What to draw: a path or a DataArray, such as `Model.predict`, `open_cube` or `spectra` gives.
        ax: Where to draw. By default, a new figure.
        band: Of values, the name or the number from 1 of the band to draw; by default the first. Of a scene,
            the number of one band, or those of three to show as red, green and blue.
    """
    if is_library(labels) or _is_spectra(labels):
        return _library(labels, ax)
    if holds_values(labels):
        return _values(open_values(labels), band or 1, ax)
    if isinstance(labels, np.ndarray) and labels.ndim == 2:
        from xarray import DataArray

        labels = DataArray(labels, dims=("y", "x"))
    try:
        scene = open_scene(labels)
    except HsiError:
        if open_raster_or_cube(labels, None, cube=False).bands > 1:
            raise
        return _one_band(labels, ax)
    return _scene(scene, band, ax)


def _is_spectra(array: Any) -> bool:
    dims = set(getattr(array, "dims", ()))
    return "spectrum" in dims or dims in ({"band"}, {"wavelength"})


def _one_band(source: Any, ax: Axes | None) -> Axes:
    """Classes, unless it holds what cannot be one."""
    classes = open_map(source)
    try:
        _ = classes.legend
    except HsiError:
        return _values(ValueMap(classes.scene, [str(getattr(source, "name", "") or "")], [""], {}), 1, ax)
    return _classes(classes, ax)


def _classes(source: Map, ax: Axes | None) -> Axes:
    from matplotlib.patches import Patch

    legend = source.legend
    counts = np.zeros(legend.largest + 1, np.int64)

    def counted() -> Iterable[tuple[Window, np.ndarray]]:
        for window, tile in source.tiles():
            counts[:] += np.bincount(tile.ravel(), minlength=len(counts))
            yield window, tile

    ax, _ = _show(legend.palette[_thinned(counted(), source.grid)], source.grid, ax)
    entries = legend.occurring(counts[legend.values]).entries
    largest = np.sort(np.argsort([-counts[entry.value] for entry in entries], kind="stable")[:MOST_NAMES])
    title = f"The {MOST_NAMES} largest of {len(entries):,}" if len(entries) > MOST_NAMES else None
    _key(ax, [Patch(color=entries[at].color) for at in largest], [entries[at].name for at in largest], title)
    return ax


def _values(source: ValueMap, band: Any, ax: Axes | None) -> Axes:
    names, grid = source.names, source.scene.grid
    if isinstance(band, str) and band in names:
        band = names.index(band) + 1
    if not isinstance(band, int | np.integer) or not 1 <= band <= len(names):
        raise OptionError(f"There is no band {band!r}. Give 1 to {len(names)}, or one of: {some(names, 20)}.")
    values = _thinned(((window, tile[..., band - 1]) for window, tile in source.tiles()), grid)
    unit = source.units[band - 1]
    return _ramp(values, grid, names[band - 1] + f" ({unit})" * bool(unit), ax)


def _scene(scene: Scene, band: Any, ax: Axes | None) -> Axes:
    good = np.setdiff1d(offered_bands(scene) + 1, list(bad_bands(scene))) - 1
    if band is None:
        composite = Composite.choose(
            None if scene.wavelengths is None else scene.wavelengths[good], len(good)
        )
        shown = good[composite.bands]
    else:
        numbers = np.ravel(band)
        if len(numbers) not in (1, 3) or not set(numbers.tolist()) <= set(range(1, scene.bands + 1)):
            raise OptionError(f"band is {band!r}. Give one or three numbers from 1 to {scene.bands}.")
        shown = numbers.astype(int) - 1
        composite = Composite(shown.tolist(), f"Band{'s' * (len(numbers) > 1)} {some(numbers.tolist())}")

    image = _thinned_bands(scene, good, shown)
    if len(shown) == 1:
        return _ramp(image[..., 0], scene.grid, composite.title, ax)
    ax, _ = _show(composite.picture(image), scene.grid, ax)
    ax.set_title(composite.title)
    return ax


def _library(source: Any, ax: Axes | None) -> Axes:
    """A line for each spectrum, broken at missing bands."""
    library, ax = read_library(source), _axes(ax)
    for note in library.notes:
        logging.getLogger("hsitools").warning(note)
    count, bands = library.spectra.shape
    numbers = np.arange(bands) + 1 if library.band_numbers is None else library.band_numbers
    x, spectra = with_gaps(
        numbers, numbers if library.wavelengths is None else library.wavelengths, library.spectra
    )
    named = count <= MOST_NAMED_SPECTRA
    lines = ax.plot(x, spectra.T, linewidth=1.3 if named else 0.5, marker="." if bands < 20 else "")
    for line, color in zip(lines, distinct_colors(count), strict=True):
        line.set_color(color)
    ax.set_xlabel("Band" if library.wavelengths is None else "Wavelength (nm)")
    ax.set_ylabel((library.units or "value").capitalize(), parse_math=False)
    if named:
        _key(ax, lines, library.names)
    else:
        ax.set_title(f"{count:,} spectra")
    return ax


def _step(grid: Grid) -> int:
    return -(-max(grid.shape) // LARGEST_SIDE)


def _thinned(strips: Iterable[tuple[Window, np.ndarray]], grid: Grid) -> np.ndarray:
    step = _step(grid)
    return np.vstack([strip[-window.top % step :: step, ::step].copy() for window, strip in strips])


def _thinned_bands(scene: Scene, good: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The physical values (y, x, band) of the bands `shown`, NaN at what is nodata in the `good` ones."""
    step, (rows, columns) = _step(scene.grid), scene.blocks
    columns = round_up(256, columns)
    rows *= max(min(TILE_BYTES // (columns * scene.bands * scene.dtype.itemsize), 256) // rows, 1)
    image = np.full((*(-(-side // step) for side in scene.grid.shape), len(shown)), np.nan, np.float32)
    for window in scene.grid.tiles((rows if scene.compressed else min(rows, 256), columns)):
        places = np.arange(window.size).reshape(window.shape)[
            -window.top % step :: step, -window.left % step :: step
        ]
        if places.size:
            stored, usable = (array[places.ravel()] for array in read_pixels(scene, window))
            missing = missing_values(scene, stored)
            absent = ~screen(scene, good, stored, usable).valid[:, None] | (
                missing is not None and missing[:, shown]
            )
            part = Window(*(-(-edge // step) for edge in window)).slices
            image[part] = np.where(absent, np.nan, stored[:, shown]).reshape(*places.shape, -1)
    if scene.scale is not None and scene.offset is not None:
        image = image * scene.scale[shown].astype(np.float32) + scene.offset[shown].astype(np.float32)
    return image


def _ramp(values: np.ndarray, grid: Grid, title: str, ax: Axes | None) -> Axes:
    ax, image = _show(values, grid, ax)
    image.set_clim(*span(values))
    ax.figure.colorbar(image, ax=ax, extend="both").set_label(title, parse_math=False)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(9, 6), layout="constrained")
    return ax


def _show(picture: np.ndarray, grid: Grid, ax: Axes | None) -> tuple[Axes, AxesImage]:
    """Draw a picture of the whole grid in its place."""
    from matplotlib import transforms

    ax, extent = _axes(ax), (0, grid.width, grid.height, 0)
    image = ax.imshow(picture, interpolation="nearest", extent=extent)
    if grid.transform is None:
        ax.set(xlabel="column", ylabel="row")
        return ax, image
    to_map = transforms.Affine2D(np.reshape(list(grid.transform), (3, 3)))
    image.set_transform(to_map + ax.transData)
    x, y = to_map.transform([(column, row) for column in extent[:2] for row in extent[2:]]).T
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    ax.ticklabel_format(style="plain", useOffset=False)
    if grid.crs and grid.crs.is_geographic:
        ax.set(xlabel="longitude", ylabel="latitude", aspect=1 / np.cos(np.radians(y.mean())))
    elif grid.crs:
        ax.set(xlabel=f"x ({grid.crs.linear_units})", ylabel=f"y ({grid.crs.linear_units})")
    return ax, image


def _key(ax: Axes, handles: Sequence[Artist], names: Sequence[str], title: str | None = None) -> None:
    columns = max(-(-len(handles) // LEGEND_ROWS), 1)
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    key = ax.legend(handles, ["name"] * len(handles), ncols=columns, title=title, **place)
    # Given as labels, names would be hidden by a leading underscore and typeset between dollar signs.
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
