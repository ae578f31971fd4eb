"""Which bands the user chose."""

import logging
import re
from collections.abc import Iterable, Sequence

import numpy as np

from hsitools.errors import HsiError, OptionError
from hsitools.io.formats.metadata import NUMBER
from hsitools.scene import Scene

Ranges = str | Iterable[float | tuple[float, float]]
"""Text such as `1-100,120-`, or numbers and (first, last) pairs."""


def parse_ranges(ranges: Ranges, option: str) -> list[tuple[float, float]]:
    """Closed intervals from `1-100,120-`. An open end is infinite."""
    if isinstance(ranges, str):
        pairs = []
        for part in re.split(r"[,;\s]+", re.sub(r"\s*[-–—]\s*", "-", ranges).strip(",; \t\n")):
            match = re.fullmatch(rf"({NUMBER})|({NUMBER})?-({NUMBER})?", part)
            if not match or part == "-":
                raise OptionError(f"{option} cannot read {part!r}. Write ranges such as 1-100,120-.")
            pairs.append((float(match[1] or match[2] or "-inf"), float(match[1] or match[3] or "inf")))
    else:
        pairs = [(float(np.ravel(item)[0]), float(np.ravel(item)[-1])) for item in ranges]
    for first, last in pairs:
        if not first <= last:
            raise OptionError(f"{option} has the range {first:g}-{last:g}. Put the smaller number first.")
    return pairs


def format_ranges(numbers: Iterable[int]) -> str:
    """`1-3,7` for 1, 2, 3 and 7."""
    ordered = np.array(sorted(numbers), int)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs if len(run))


def select_bands(scene: Scene, bands: Ranges | None, wavelengths: Ranges | None) -> np.ndarray:
    """True for each band that is in `bands`, in `wavelengths`, and in any choice that the scene has."""
    selected = np.ones(scene.bands, bool) if scene.selected is None else scene.selected.copy()
    if bands is not None:
        pairs = parse_ranges(bands, "--bands")
        for end in np.ravel(pairs):
            if np.isfinite(end) and not (end.is_integer() and 1 <= end <= scene.bands):
                raise OptionError(f"--bands names band {end:g}, but {scene.name} has bands 1-{scene.bands}.")
        selected &= within(np.arange(1, scene.bands + 1), pairs)
    if wavelengths is not None:
        selected &= _by_wavelength(scene, parse_ranges(wavelengths, "--wavelengths"))
    if not selected.any():
        raise OptionError(f"--bands and --wavelengths leave no band of {scene.name}. Widen them.")
    return selected


def _by_wavelength(scene: Scene, pairs: list[tuple[float, float]]) -> np.ndarray:
    centres = scene.wavelengths
    if centres is None:
        raise HsiError(
            f"--wavelengths cannot be used: {scene.name} states none. Use --bands or --band-centres."
        )
    # One number means the band nearest to it.
    nearest = [centres[np.abs(centres - first).argmin()] for first, _ in pairs]
    pairs = [
        (centre, centre) if first == last and abs(centre - first) <= 20 else (first, last)
        for centre, (first, last) in zip(nearest, pairs, strict=True)
    ]
    covers = f"{scene.name} covers {centres.min():g}-{centres.max():g} nm"
    if not within(centres, pairs).any():
        raise OptionError(f"--wavelengths holds no band: {covers}. Give the ranges in nanometres.")
    for first, last in pairs:
        if not within(centres, [(first, last)]).any():
            logging.getLogger("hsitools").warning(f"No band lies in {first:g}-{last:g} nm: {covers}.")
    return within(centres, pairs)


def within(values: np.ndarray, pairs: Sequence[tuple[float, float]]) -> np.ndarray:
    first, last = np.reshape(pairs, (-1, 2)).T
    return ((values[:, None] >= first) & (values[:, None] <= last)).any(axis=1)
