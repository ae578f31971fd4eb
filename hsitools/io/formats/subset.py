"""Reading some of a scene's bands.

A reader that can do so for less than the cost of all has a method `only(bands)`, which gives a reader of
those bands, or None. The indexes rise, and count from 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hsitools.grid import Window
from hsitools.scene import PER_BAND, Fill, Scene

Read = Callable[[Window], np.ndarray]


def only(read: Read, bands: np.ndarray) -> Read | None:
    """A reader of these bands alone, if that saves anything."""
    narrow = getattr(read, "only", None)
    return narrow(bands) if narrow else None


@dataclass(frozen=True, eq=False)
class Taken:
    """Reads every band, and keeps some."""

    read: Read
    bands: np.ndarray

    def __call__(self, window: Window) -> np.ndarray:
        return self.read(window)[..., self.bands]


def band_lists(scene: Scene, bands: np.ndarray) -> dict[str, Any]:
    """The fields that count and describe a scene's bands, for these alone."""
    lists = {name: values[bands] for name in PER_BAND if (values := getattr(scene, name)) is not None}
    return {"bands": len(bands), **lists}


def with_bands(scene: Scene, bands: np.ndarray) -> Scene:
    """A scene of these bands alone. It has no identity, and knows nothing yet of its fill."""
    read = only(scene.read, bands) or Taken(scene.read, bands)
    return replace(
        scene, read=read, identity=None, fill=Fill(scene.fill.file_mask), **band_lists(scene, bands)
    )
