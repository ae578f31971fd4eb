"""Which pixels hold a spectrum, and which of its values are missing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Window
from hsitools.io.scenes.border import border_spectra
from hsitools.io.scenes.values import (
    has_spectrum,
    is_declared,
    is_fill_value,
    is_flat,
    missing_values,
    take,
    unflagged_bands,
)
from hsitools.scene import Scene


class Screened(NamedTuple):
    """`valid` (n) marks the pixels that hold a spectrum; `values` and `missing` (m, band) describe those."""

    valid: np.ndarray
    values: np.ndarray
    missing: np.ndarray | None


def screen(scene: Scene, bands: np.ndarray, stored: np.ndarray, usable: np.ndarray | None = None) -> Screened:
    """Sort stored pixels (n, band). One is nodata if it is not `usable`, is empty, or lacks most `bands`."""
    values = take(stored, bands, axis=1)
    valid = np.ones(len(stored), bool) if usable is None else usable.copy()
    if scene.keep_gaps:
        valid &= ~np.isnan(values).all(axis=1)
        return Screened(valid, values if valid.all() else take(values, np.flatnonzero(valid), axis=0), None)
    if valid.any():
        valid &= ~is_empty(scene, bands, stored, values, usable)
    values = values if valid.all() else take(values, np.flatnonzero(valid), axis=0)
    missing = missing_values(scene, values)
    if missing is not None:
        enough = 2 * np.count_nonzero(missing, axis=1) <= len(bands)
        valid[valid] = enough
        values, missing = (take(array, np.flatnonzero(enough), axis=0) for array in (values, missing))
    return Screened(valid, values, missing)


def is_empty(
    scene: Scene, bands: np.ndarray, stored: np.ndarray, values: np.ndarray, usable: np.ndarray | None = None
) -> np.ndarray:
    """Pixels (n, band) that are nodata or undeclared fill as a whole. `values` is their `bands`."""
    empty, borders = is_flat(values), border_spectra(scene)
    if not (len(borders) or empty.any()):
        return empty
    flat, fill = np.flatnonzero(empty), np.zeros(len(stored), bool)
    if len(flat):
        # What the file declares needs no more thought, unless it is 0.
        flat = flat[~is_declared(scene, level := values[flat, 0]) | (level == 0)]
    if len(flat):
        level = values[flat, 0]
        agreeing, ground = _in_other_bands(scene, bands, stored, flat, level)
        declared = is_declared(scene, level)
        empty[flat] = declared & ~ground
        fill[flat] = ~declared & ~ground & is_fill_value(scene, level, len(bands) + agreeing)
    if scene.keep_fill:
        return empty
    for spectrum in borders:
        fill |= has_spectrum(stored, spectrum, unflagged_bands(scene))
    if fill.any() and (usable is None or usable[fill].any()):
        scene.fill.met = True
    return empty | fill


def _in_other_bands(
    scene: Scene, bands: np.ndarray, stored: np.ndarray, flat: np.ndarray, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For pixels that are flat in `bands`: how many other bands agree, and whether those show ground.

    Water is 0 in all of a choice of infrared bands, and is still water. One other value is not enough to
    tell, since a quality band or a dead one has that over fill too.
    """
    agreeing, ground = np.zeros(len(flat), int), np.zeros(len(flat), bool)
    if len(bands) < scene.bands and len(others := np.setdiff1d(unflagged_bands(scene), bands)):
        rest = take(take(stored, flat, axis=0), others, axis=1)
        equal = rest == level[:, None]
        agreeing = np.count_nonzero(equal, axis=1)
        at = np.flatnonzero(agreeing < len(others) - 1)
        rest = rest[at]
        measured = ~equal[at] & ~is_declared(scene, rest)
        first = rest[np.arange(len(at)), measured.argmax(axis=1)]
        ground[at] = (measured & (rest != first[:, None])).any(axis=1)
    return agreeing, ground


def read_pixels(scene: Scene, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """A window's stored pixels (n, band), row by row, and which of them the masks allow (n)."""
    usable = np.ones(window.size, bool) if scene.read_mask is None else scene.read_mask(window).ravel()
    if not usable.any():
        return np.broadcast_to(np.zeros(1, scene.dtype), (window.size, scene.bands)), usable
    return scene.read(window).reshape(window.size, scene.bands), usable


def read_with_absent(scene: Scene, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """A window's stored pixels (n, band), and which of them are masked, or nodata or fill as a whole."""
    (stored, usable), bands = read_pixels(scene, window), offered_bands(scene)
    if not (usable.any() and len(bands)):
        return stored, ~usable
    return stored, ~usable | is_empty(scene, bands, stored, take(stored, bands, axis=1), usable)


def offered_bands(scene: Scene) -> np.ndarray:
    """Indexes of the bands that the user selected and the file does not flag."""
    offered = np.ones(scene.bands, bool) if scene.selected is None else scene.selected.astype(bool)
    return np.flatnonzero(offered if scene.flagged is None else offered & ~scene.flagged.astype(bool))


def require_bands(scene: Scene) -> np.ndarray:
    """The offered bands, of which there must be one."""
    if not len(bands := offered_bands(scene)):
        raise HsiError(f"{scene.name} flags every selected band as bad. Select other bands.")
    return bands


def valid_pixels(scene: Scene, window: Window) -> np.ndarray:
    """A window's validity (y, x), judged on the offered bands."""
    return screen(scene, offered_bands(scene), *read_pixels(scene, window)).valid.reshape(window.shape)


def count_fill(scene: Scene, bands: np.ndarray, window: Window) -> int:
    """How many pixels of a window are nodata only for being undeclared fill. This reads the window."""
    if scene.source:
        return count_fill(scene.source, offered_bands(scene.source), window)
    if scene.keep_fill:
        return 0
    pixels = read_pixels(scene, window)
    kept = screen(replace(scene, keep_fill=True), bands, *pixels).valid
    return int(np.count_nonzero(kept & ~screen(scene, bands, *pixels).valid))


def met_fill(scene: Scene) -> bool:
    """False if none of the pixels that this process has screened was undeclared fill. Reads nothing."""
    return scene.fill.met and not (scene.source or scene).keep_fill
