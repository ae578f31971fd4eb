"""An alpha band as a mask. GDAL takes it for one only in files of two or four bands."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hsitools.grid import Window
from hsitools.io.scene import Scene


@dataclass(frozen=True)
class WithAlpha:
    """Splits an alpha band from the spectra. GDAL takes it for a mask only in files of two or four bands."""

    read: Callable[[Window], np.ndarray]
    alpha: int

    def spectra(self, window: Window) -> np.ndarray:
        values = self.read(window)
        return values[..., :-1] if self.alpha == values.shape[-1] - 1 else np.delete(values, self.alpha, -1)

    def mask(self, window: Window) -> np.ndarray:
        return self.read(window)[..., self.alpha] > 0


def without_alpha(scene: Scene, alpha: int) -> Scene:
    split = WithAlpha(scene.read, alpha)
    lists: dict[str, Any] = {
        field: np.delete(values, alpha)
        for field in ("wavelengths", "fwhm", "flagged", "scale", "offset")
        if (values := getattr(scene, field)) is not None
    }
    return replace(
        scene, bands=scene.bands - 1, read=split.spectra, read_mask=scene.read_mask or split.mask, **lists
    )
