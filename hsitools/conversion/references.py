"""A camera's counts as reflectance: (scene − dark) / (white − dark), for each column and band."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Window
from hsitools.io.rasters.pixels import pixel_bytes
from hsitools.io.scenes.bands import format_ranges
from hsitools.io.scenes.nodata import offered_bands
from hsitools.io.scenes.physical import Physical
from hsitools.resampling import band_widths
from hsitools.scene import Fill, Scene

STRIP = 8 << 20
"""Bytes of a reference that are read at a time."""
TOO_BRIGHT = 10


def referenced(scene: Scene, white: Scene | None, dark: Scene | None) -> Scene:
    """The scene in float32. A reference has the scene's columns and bands, and its lines are averaged."""
    references = [reference for reference in (white, dark) if reference]
    for reference in references:
        _check_fit(reference, scene)
    if not _all_scaled([scene, *references]):
        scene, white, dark = _as_stored(scene), white and _as_stored(white), dark and _as_stored(dark)
    floor = np.zeros((scene.grid.width, scene.bands))
    if dark:
        floor = _mean_line(dark)
        _require(np.isfinite(floor), scene, f"The dark reference {dark.name} has no value")
    span = np.ones_like(floor)
    if white:
        # A line that the camera dropped is 0 throughout, and must not dim the mean.
        span = _mean_line(replace(white, nodata=white.nodata or 0)) - floor
        fault = f"no brighter than the dark one, {dark.name}," if dark else "zero, negative or missing"
        _require(span > 0, scene, f"The white reference {white.name} is {fault}")
    floor, span = floor.astype(np.float32), np.where(span > 0, span, np.nan).astype(np.float32)
    physical = Physical(scene)

    def read(window: Window) -> np.ndarray:
        values, columns = physical(window), window.slices[1]
        values -= floor[columns]
        values /= span[columns]
        return values.astype(np.float32, copy=False)

    if white:
        _check_brightness(scene, white, read)
    return replace(
        scene,
        read=read,
        dtype=np.dtype(np.float32),
        nodata=np.nan,
        scale=None,
        offset=None,
        identity=None,
        keep_fill=True,
        fill=Fill(),
    )


def _check_fit(reference: Scene, scene: Scene) -> None:
    if (reference.grid.width, reference.bands) != (scene.grid.width, scene.bands):
        raise HsiError(
            f"The reference {reference.name} has {reference.grid.width} columns and {reference.bands} bands, "
            f"but {scene.name} has {scene.grid.width} and {scene.bands}. "
            "Give one of the same size, recorded with the same settings. Only its lines may differ."
        )
    if reference.wavelengths is not None and scene.wavelengths is not None:
        apart = abs(reference.wavelengths - scene.wavelengths) > band_widths(scene.wavelengths) / 2
        if apart.any():
            band = apart.argmax()
            raise HsiError(
                f"Band {band + 1} is at {reference.wavelengths[band]:g} nm in {reference.name}, "
                f"but at {scene.wavelengths[band]:g} in {scene.name}. Give a reference from the same camera."
            )


def _check_brightness(scene: Scene, white: Scene, read: Callable[[Window], np.ndarray]) -> None:
    """A grey panel may be darker than the things in the scene, but not by much."""
    rows = np.unique(np.linspace(0, scene.grid.height - 1, 16).astype(int)).tolist()
    lines = np.concatenate([read(Window(row, 0, row + 1, scene.grid.width)) for row in rows])
    brightness = np.median(np.nan_to_num(lines[..., offered_bands(scene)]), axis=2)
    bright = np.quantile(brightness, 0.9)
    text = f"A tenth of {scene.name} is over {bright:.3g} times as bright as its white, {white.name}."
    if bright > TOO_BRIGHT:
        raise HsiError(f"{text} Give a scan of the white panel, with the scene's exposure and gain.")
    if bright > 1.5:
        logging.getLogger("hsitools").warning(f"{text} Unless that panel is grey, check their exposures.")


def _all_scaled(files: list[Scene]) -> bool:
    """One camera's files hold the same counts, whether or not all of their headers state the scale."""
    scaled, plain = ([one.name for one in files if (one.scale is None) == lacks] for lacks in (False, True))
    if scaled and plain:
        if len({one.dtype for one in files}) > 1:
            raise HsiError(
                f"{scaled[0]} states a scale, but {plain[0]} states none and is of another type, so they may "
                "differ in units. Give the scale of the latter with --scale."
            )
        logging.getLogger("hsitools").warning(
            f"{scaled[0]} states a scale but {plain[0]} does not, so their stored values are compared."
        )
    return not plain


def _as_stored(scene: Scene) -> Scene:
    return replace(scene, scale=None, offset=None)


def _mean_line(reference: Scene) -> np.ndarray:
    """(column, band), and NaN where no line has a value. A reference is flat by nature, and holds no fill."""
    grid, physical = reference.grid, Physical(replace(reference, keep_fill=True))
    total, count = np.zeros((2, grid.width, reference.bands))
    for window in grid.tiles((max(1, STRIP // (grid.width * pixel_bytes(reference))), grid.width)):
        values = physical(window)
        total += np.nansum(values, axis=0, dtype=float)
        count += (~np.isnan(values)).sum(axis=0)
    return total / np.where(count > 0, count, np.nan)


def _require(sound: np.ndarray, scene: Scene, fault: str) -> None:
    """Stop unless every column is `sound` (column, band) in the bands that are used."""
    bands = offered_bands(scene)
    columns, at = np.nonzero(~sound[:, bands])
    if len(columns):
        listed = [format_ranges(set(numbers + 1)) for numbers in (columns, bands[at])]
        in_columns, in_bands = (
            text if len(text) < 40 else f"{text[:40].rpartition(',')[0]},…" for text in listed
        )
        remedy = ", or leave those bands out with --bands" if len(set(at)) < len(bands) else ""
        raise HsiError(f"{fault} in column {in_columns}, band {in_bands}. Give another reference{remedy}.")
