"""Which of a scene's bands serves each band that a method or a formula needs."""

from collections.abc import Mapping, Sequence

import numpy as np

from hsitools.contract.needs import NeededBand
from hsitools.errors import HsiError
from hsitools.io.scenes.bad_bands import FLAGGED
from hsitools.resampling import band_widths
from hsitools.scene import Scene

REACH = 0.6
"""How far from its centre a band serves, in its widths: a little over half, so that neighbours meet."""
NEIGHBOURS = 30
"""Nanometres. Narrow bands that lie no further apart than this leave no wavelength between them unserved."""
THERMAL = 3000


def choose_bands(scene: Scene, needs: Sequence[NeededBand], dead: Mapping[int, str]) -> np.ndarray:
    """Each need's index in the scene. `dead` gives, by index, the reason for bands that hold nothing."""
    unusable = dict(dead)
    if scene.selected is not None:
        unusable |= dict.fromkeys(np.flatnonzero(scene.selected == 0), "not in --bands or --wavelengths")
    if scene.flagged is not None:
        unusable |= dict.fromkeys(np.flatnonzero(scene.flagged), FLAGGED)
    chosen: list[int] = []
    takers: dict[object, NeededBand] = {}
    for need in needs:
        candidates = _candidates(scene, need)
        if (band := next((band for band in candidates if band not in unusable), None)) is None:
            raise HsiError(
                f"{need.purpose} needs {need}, which {scene.name} has only as a bad or unused band: "
                f"{describe_band(scene, candidates[0])} is {unusable[candidates[0]]}. Use another wavelength."
            )
        other = takers.setdefault((need.purpose, band, need.within is None, need.number), need)
        if other.wavelength != need.wavelength:
            raise HsiError(
                f"{need.purpose} needs {other} and {need}, but in {scene.name} both are "
                f"{describe_band(scene, band)}. Use a sensor with finer bands, or another formula."
            )
        chosen.append(band)
    return np.array(chosen)


def describe_band(scene: Scene, band: int) -> str:
    return f"band {band + 1}" + ("" if scene.wavelengths is None else f" ({scene.wavelengths[band]:.1f} nm)")


def _candidates(scene: Scene, need: NeededBand) -> list[int]:
    """The bands that would serve, best first."""
    centres = scene.wavelengths
    if centres is None and (need.number is None or need.centre):
        raise HsiError(
            f"{need.purpose} needs {need}, but {scene.name} states no wavelengths. "
            "Give them with --band-centres, or name bands by number."
        )
    if need.number is not None:
        if not 1 <= need.number <= scene.bands:
            raise HsiError(f"{need.purpose} needs {need}, but {scene.name} has bands 1-{scene.bands}.")
        return [need.number - 1]
    assert centres is not None and need.wavelength is not None
    distances = np.abs(centres - need.wavelength)
    if need.within:
        serves = (centres >= need.within[0]) & (centres <= need.within[1])
    else:
        widths = np.maximum(band_widths(centres, scene.fwhm), np.minimum(band_widths(centres), NEIGHBOURS))
        serves = distances <= REACH * widths
    if need.within and not serves.any() and need.wavelength > THERMAL > centres.max():
        raise HsiError(f"{need.purpose} needs the thermal band {need}, and {scene.name} has no thermal band.")
    if not serves.any():
        remedy = "Use another wavelength" if need.wavelength >= 100 else "Give wavelengths in nanometres"
        raise HsiError(
            f"{need.purpose} needs {need}, which {scene.name} lacks: its nearest is "
            f"{describe_band(scene, int(distances.argmin()))}. {remedy}."
        )
    return [int(band) for band in np.argsort(distances, kind="stable") if serves[band]]
