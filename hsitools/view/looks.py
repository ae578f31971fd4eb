"""Ways to look at a scene: three bands as colours, one in grey, or an index along a ramp."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hsitools.grid import Window
from hsitools.io.scenes.border import border_spectra
from hsitools.io.scenes.nodata import offered_bands
from hsitools.io.scenes.physical import Physical
from hsitools.reports.composite import Composite
from hsitools.scene import Scene
from hsitools.view.lattice import Lattice
from hsitools.view.mosaic import Pixels

Kind = Literal["True colour", "False colour", "Three bands", "One band", "Index"]
INFRARED_NM, INFRARED_WITHIN_NM = (850, 660, 560), 70


@dataclass(frozen=True, eq=False)
class Look:
    """`bands` are the indexes of those that it shows, and `formula` the text of an index."""

    kind: Kind
    pixels: Pixels
    bands: tuple[int, ...] = ()
    formula: str = ""
    notes: tuple[str, ...] = ()

    @property
    def composite(self) -> Composite | None:
        """How its bands become colours; None for an index."""
        return Composite(list(self.bands), self.kind, self.kind == "True colour") if self.bands else None


def presets(scene: Scene) -> dict[Kind, tuple[int, ...]]:
    """The bands of true and of false colour, as far as the scene has them. The first is the usual view."""
    offered = offered_bands(scene)
    centres = None if scene.wavelengths is None else scene.wavelengths[offered]
    usual = Composite.choose(centres, len(offered))
    bands = [len(offered) * sixths // 6 for sixths in (5, 3, 1)] if usual.natural else usual.bands
    if centres is not None:
        distances = np.abs(np.subtract.outer(INFRARED_NM, centres))
        if distances.min(axis=1).max() <= INFRARED_WITHIN_NM:
            bands = distances.argmin(axis=1).tolist()
    found: dict[Kind, list[int]] = {"True colour": usual.bands} if usual.natural else {}
    found["False colour"] = bands
    return {kind: tuple(offered[own].tolist()) for kind, own in found.items()}


def of_bands(scene: Scene, kind: Kind, bands: Sequence[int]) -> Look:
    return Look(kind, _pixels(scene, bands, len(bands), lambda values: values), tuple(bands))


def of_formula(scene: Scene, text: str) -> Look:
    from hsitools.formulas.formula import Formula
    from hsitools.io.scenes.choose import choose_bands
    from hsitools.io.scenes.needed import on_needed_bands

    formula = Formula.parse(text)
    # This refuses what `run index` refuses, and passes over dead bands as that does.
    needed = on_needed_bands(scene, formula.needs)
    if scene.wavelengths is None or needed.wavelengths is None:
        bands = choose_bands(scene, formula.needs, {}).tolist()
    else:
        bands = [
            need.number - 1 if need.number else int(np.abs(scene.wavelengths - centre).argmin())
            for need, centre in zip(formula.needs, needed.wavelengths, strict=True)
        ]

    def evaluate(values: np.ndarray) -> np.ndarray:
        absent = np.isnan(values).any(axis=2)
        for channel, need in enumerate(formula.needs):
            if need.centre and needed.wavelengths is not None:
                values[..., channel] = needed.wavelengths[channel]
        with np.errstate(all="ignore"):
            result = formula(values)
        return np.where(absent | ~np.isfinite(result), np.nan, result)[..., None]

    notes = (*formula.notes, *needed.notes[len(scene.notes) :])
    return Look("Index", _pixels(scene, bands, 1, evaluate), formula=text, notes=notes)


def _pixels(
    scene: Scene, bands: Sequence[int], channels: int, finish: Callable[[np.ndarray], np.ndarray]
) -> Pixels:
    # Fewer than three bands cannot tell fill from ground.
    others = [band for band in next(iter(presets(scene).values())) if band not in bands]
    lattice = Lattice(scene, np.unique([*bands, *others[: max(3 - len(set(bands)), 0)]]))
    columns = np.searchsorted(lattice.bands, bands)

    def read(window: Window, step: int) -> np.ndarray:
        border_spectra(scene)
        small = lattice(window, step)
        return finish(Physical(small)(small.grid.whole)[..., columns])

    return Pixels(scene.grid, channels, read, lattice.tile, lattice.dense)
