"""A scene's values as a user expects them: scaled, and NaN where there is no measurement."""

from dataclasses import dataclass

import numpy as np

from hsitools.grid import Window
from hsitools.io.scenes.nodata import read_with_absent
from hsitools.io.scenes.values import missing_values, take
from hsitools.scene import Scene


@dataclass(frozen=True)
class Physical:
    """A window reader (y, x, band). Its arithmetic is the engine's, so that both see the same spectra."""

    scene: Scene

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(self.scene.dtype, np.float32)

    def __call__(self, window: Window) -> np.ndarray:
        scene = self.scene
        stored, absent = read_with_absent(scene, window)
        values = stored.astype(self.dtype)
        if (missing := missing_values(scene, stored)) is not None:
            np.copyto(values, np.nan, where=missing)
        if scene.scale is not None:
            values *= scene.scale.astype(self.dtype)
        if scene.offset is not None and scene.offset.any():
            values += scene.offset.astype(self.dtype)
        if absent.any():
            np.copyto(values, np.nan, where=absent[:, None])
        return values.reshape(*window.shape, scene.bands)


def filled_values(scene: Scene, bands: np.ndarray, stored: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Scaled values (*index.shape, band) of stored pixels (n, band). A missing one is its band's mean."""
    stored = take(stored[index.ravel()], bands, axis=1)
    x = stored.astype(float)
    if (missing := missing_values(scene, stored)) is not None:
        x[missing] = 0
        x += missing * x.sum(axis=0) / np.maximum(len(x) - missing.sum(axis=0), 1)
    if scene.scale is not None:
        x *= scene.scale[bands]
    if scene.offset is not None:
        x += scene.offset[bands]
    return x.reshape(*index.shape, len(bands))
