"""Maps, rasters of values, scenes and libraries, drawn with matplotlib."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.colors import distinct_colors
from hsitools.errors import HsiError, OptionError
from hsitools.grid import Grid
from hsitools.io.formats.open import open_raster_or_cube
from hsitools.io.libraries.open import is_library, read_library
from hsitools.io.scenes.open import open_scene
from hsitools.maps.open import Map
from hsitools.maps.values import ValueMap, holds_values, open_finished, open_values
from hsitools.reports.charts import with_gaps
from hsitools.reports.classes import commonest
from hsitools.reports.composite import Composite, span
from hsitools.reports.thinning import Thinning, good_bands, read_together, spectra_at, thinned_classes
from hsitools.scene import Scene
from hsitools.wording import some

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

LARGEST_SIDE = 2000
LEGEND_ROWS = 25
MOST_NAMED_SPECTRA = 20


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
        return draw_map(open_values(labels), band or 1, ax)
    if isinstance(labels, np.ndarray) and labels.ndim == 2:
        from xarray import DataArray

        labels = DataArray(labels, dims=("y", "x"))
    try:
        scene = open_scene(labels)
    except HsiError:
        if open_raster_or_cube(labels, None, cube=False).bands > 1:
            raise
        return draw_map(open_finished(labels), 1, ax)
    return _scene(scene, band, ax)


def _is_spectra(array: Any) -> bool:
    dims = set(getattr(array, "dims", ()))
    return "spectrum" in dims or dims in ({"band"}, {"wavelength"})


def draw_map(source: Map | ValueMap, band: Any, ax: Axes | None) -> Axes:
    return _classes(source, ax) if isinstance(source, Map) else _values(source, band, ax)


def _classes(source: Map, ax: Axes | None) -> Axes:
    from matplotlib.patches import Patch

    labels, legend, counts = thinned_classes(source, Thinning(source.grid, LARGEST_SIDE))
    ax, _ = _show(legend.palette[labels], source.grid, ax)
    listed = [legend.entries[index] for index in commonest(counts)]
    title = f"The {len(listed)} largest of {len(counts):,}" if len(listed) < len(counts) else None
    swatches = [Patch(facecolor=entry.color, edgecolor="#00000040", linewidth=0.5) for entry in listed]
    _key(ax, swatches, [entry.name for entry in listed], title)
    return ax


def _values(source: ValueMap, band: Any, ax: Axes | None) -> Axes:
    names, grid = source.names, source.scene.grid
    if isinstance(band, str) and band in names:
        band = names.index(band) + 1
    elif isinstance(band, str) and band.isdecimal():
        band = int(band)
    if not isinstance(band, int | np.integer) or not 1 <= band <= len(names):
        raise OptionError(f"There is no band {band!r}. Give 1 to {len(names)}, or one of: {some(names, 20)}.")
    values = Thinning(grid, LARGEST_SIDE).of((window, tile[..., band - 1]) for window, tile in source.tiles())
    unit = source.units[band - 1]
    return _ramp(values, grid, names[band - 1] + f" ({unit})" * bool(unit), ax)


def _scene(scene: Scene, band: Any, ax: Axes | None) -> Axes:
    good = good_bands(scene)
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


def _thinned_bands(scene: Scene, good: np.ndarray, shown: np.ndarray) -> np.ndarray:
    thinning = Thinning(scene.grid, LARGEST_SIDE)
    rows, columns = thinning.pixels()
    image = np.empty((len(rows), len(shown)), np.float32)
    for index in read_together(scene, rows, columns):
        image[index] = spectra_at(scene, good, shown, rows[index], columns[index])
    return image.reshape(*thinning.shape, -1)


def _ramp(values: np.ndarray, grid: Grid, title: str, ax: Axes | None) -> Axes:
    from hsitools.reports.fonts import families_for

    ax, image = _show(values, grid, ax)
    image.set_clim(*span(values))
    shrink = float(np.clip(ax.get_position().height / ax.get_position(original=True).height - 0.15, 0.3, 1))
    ax.figure.colorbar(image, ax=ax, extend="both", shrink=shrink).set_label(
        title, parse_math=False, family=families_for(title)
    )
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(9, 6), layout="constrained")
    return ax


def _show(picture: np.ndarray, grid: Grid, ax: Axes | None) -> tuple[Axes, AxesImage]:
    """Draw a picture of the whole grid in its place."""
    from matplotlib import transforms

    from hsitools.reports.ticks import space_out

    ax, extent = _axes(ax), (0, grid.width, grid.height, 0)
    image = ax.imshow(picture, interpolation="nearest", extent=extent)
    if grid.transform is None:
        ax.set(xlabel="column", ylabel="row")
        space_out(ax, whole=True)
        return ax, image
    to_map = transforms.Affine2D(np.reshape(list(grid.transform), (3, 3)))
    image.set_transform(to_map + ax.transData)
    x, y = to_map.transform([(column, row) for column in extent[:2] for row in extent[2:]]).T
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    ax.ticklabel_format(style="plain", useOffset=False)
    space_out(ax)
    if grid.crs and grid.crs.is_geographic:
        ax.set(xlabel="longitude", ylabel="latitude", aspect=1 / np.cos(np.radians(y.mean())))
    elif grid.crs:
        ax.set(xlabel=f"x ({grid.crs.linear_units})", ylabel=f"y ({grid.crs.linear_units})")
    return ax, image


def _key(ax: Axes, handles: Sequence[Artist], names: Sequence[str], title: str | None = None) -> None:
    from hsitools.reports.fonts import families_for

    families = families_for("".join(names))
    columns = max(-(-len(handles) // LEGEND_ROWS), 1)
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    key = ax.legend(handles, ["name"] * len(handles), ncols=columns, title=title, **place)
    # Given as labels, names would be hidden by a leading underscore and typeset between dollar signs.
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False, family=families)
