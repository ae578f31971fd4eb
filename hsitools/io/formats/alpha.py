"""An alpha band as a mask, unless it holds data: GDAL tags the last of any four byte bands as alpha."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp

from hsitools.grid import Window
from hsitools.io.formats.subset import band_lists
from hsitools.scene import Scene

OPAQUE = (255, 32767, 65535)
FEW_BANDS = 16
"""After more bands than this, a last band is tagged as alpha on purpose, and is dear to sample."""
SIDE = 64

_last = threading.local()
"""Holds the half of a thread's last read that was not asked for: one tile, however many scenes are open."""


def find_alpha(dataset: Any, name: str) -> int | None:
    """The index of the band of a GDAL dataset that is a mask, if one is."""
    tagged = [index for index, role in enumerate(dataset.colorinterp) if role == ColorInterp.alpha]
    for index in reversed(tagged if dataset.count > 1 else []):
        if FEW_BANDS <= index == dataset.count - 1 or _is_opacity(_visible_values(dataset, index + 1)):
            return index
        logging.getLogger("hsitools").warning(
            f"Band {index + 1} of {name} is tagged as alpha but holds data, so it is used as a band."
        )
    return None


def _visible_values(dataset: Any, band: int) -> np.ndarray:
    """A band's values above 0: in 6 × 6 windows, or, if those hold none, on a lattice over all of it."""
    rows, columns = (
        [(start, min(start + SIDE, size)) for start in range(0, size, max(SIDE, -(-size // 6)))]
        for size in dataset.shape
    )
    values = np.hstack([dataset.read(band, window=(y, x)).ravel() for y in rows for x in columns])
    if not (values > 0).any():
        values = dataset.read(band, out_shape=tuple(min(size, 512) for size in dataset.shape))
    return values[values > 0]


def _is_opacity(visible: np.ndarray) -> bool:
    """A mask has one value where it shows the scene, or is fully opaque but for a soft edge."""
    if not visible.size or visible.min() == (top := visible.max()):
        return True
    return bool((top == 1 or top in OPAQUE) and np.mean(visible == top) > 2 / 3)


@dataclass(frozen=True, eq=False)
class WithAlpha:
    """Splits an alpha band from the spectra. One read of a window serves for both."""

    read: Callable[[Window], np.ndarray]
    alpha: int

    def spectra(self, window: Window) -> np.ndarray:
        return self._half(window, "spectra", "mask")

    def mask(self, window: Window) -> np.ndarray:
        return self._half(window, "mask", "spectra")

    def _half(self, window: Window, wanted: str, other: str) -> np.ndarray:
        key, spare = vars(_last).pop("spare", (None, None))
        if key == (self, window, wanted):
            return spare
        values = self.read(window)
        last = self.alpha == values.shape[-1] - 1
        halves = {
            "spectra": values[..., :-1] if last else np.delete(values, self.alpha, -1),
            "mask": values[..., self.alpha] > 0,
        }
        _last.spare = (self, window, other), halves[other]
        return halves[wanted]


def without_alpha(scene: Scene, alpha: int) -> Scene:
    split = WithAlpha(scene.read, alpha)
    lists = band_lists(scene, np.delete(np.arange(scene.bands), alpha))
    return replace(scene, read=split.spectra, read_mask=scene.read_mask or split.mask, **lists)
