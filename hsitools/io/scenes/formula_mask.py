"""`--mask` as a condition on the scene's own bands."""

from __future__ import annotations

import logging
import os
import re
import threading
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.errors import OptionError
from hsitools.grid import Window
from hsitools.io.files.file import is_local
from hsitools.io.formats.subset import Read, only
from hsitools.io.scenes.needed import on_needed_bands
from hsitools.paths import expanded
from hsitools.scene import Scene

if TYPE_CHECKING:
    from hsitools.formulas.formula import Formula

_last = threading.local()


def is_formula(mask: Any) -> bool:
    """Whether a mask is text with a comparison in it, and names no file or layer of one."""
    if not isinstance(mask, str) or not re.search("[<>≤≥]|[=!]=", mask) or not is_local(mask):
        return False
    return not any(map(os.path.exists, (mask, expanded(mask), mask.rpartition(":")[0])))


def formula_mask(scene: Scene, text: str) -> tuple[Scene, Read]:
    """The scene with notes on what the formula took, and a reader of where it holds. Any band may serve."""
    from hsitools.formulas.formula import Formula

    formula = Formula.parse(text)
    if not formula.is_condition:
        raise OptionError(f'--mask {text!r} is neither a file nor a condition such as "NDVI > 0.3".')
    read = scene.read
    if only(read, np.arange(1)) is None:
        shared = _Shared(read)
        scene, read = replace(scene, read=shared), shared.keeping
    bands = on_needed_bands(replace(scene, read=read, selected=None, notes=()), formula.needs)
    notes = [f"Mask: {note}" for note in (*formula.notes, *bands.notes)]
    for note in notes:
        logging.getLogger("hsitools").info(note)
    return replace(scene, notes=(*scene.notes, *notes)), _Holds(formula, bands.read)


@dataclass(frozen=True)
class _Holds:
    formula: Formula
    read: Read

    def __call__(self, window: Window) -> np.ndarray:
        return self.formula(self.read(window)) > 0


@dataclass(frozen=True, eq=False)
class _Shared:
    """Where all bands are decoded for the mask, the thread's next read of that window gets them too."""

    read: Read

    def keeping(self, window: Window) -> np.ndarray:
        _last.kept = (self, window), (values := self(window))
        return values

    def __call__(self, window: Window) -> np.ndarray:
        key, values = vars(_last).pop("kept", (None, None))
        return values if key == (self, window) else self.read(window)
