"""A scene as the few bands that a method or a formula needs, reading as little else as it can.

Two bands cannot tell fill from ground: both may be 0 over water, or equal by chance. So at least three are
read, and pixels that look like fill in those are judged on a few more, spread over the spectrum.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsitools.contract.needs import NeededBand
from hsitools.errors import HsiError
from hsitools.grid import Window
from hsitools.identity import fingerprint
from hsitools.io.formats.subset import Read, only, with_bands
from hsitools.io.scenes.bad_bands import CONSTANT, MISSING, bad_bands
from hsitools.io.scenes.border import border_spectra
from hsitools.io.scenes.cells import CELL
from hsitools.io.scenes.choose import THERMAL, choose_bands, describe_band
from hsitools.io.scenes.nodata import is_empty
from hsitools.io.scenes.survey import survey
from hsitools.io.scenes.values import has_spectrum, is_flat, lone_codes, missing_values, unflagged_bands
from hsitools.scene import Scene

LEAST_BANDS, SPREAD_BANDS = 3, 12
PIXELS = 4096
BRIGHTEST = 2
"""Snow and cloud reach a reflectance of 1 and a little more. A scene that peaks above this holds none."""


def on_needed_bands(scene: Scene, needs: Sequence[NeededBand], keep_gaps: bool = True) -> Scene:
    """A float32 band of physical values for each need, with NaN where it is missing.

    Without `keep_gaps`, a pixel that lacks one of them is nodata.
    """
    chosen, bands, spread, peak = _look(scene, needs)
    columns = np.searchsorted(bands, chosen)
    # The farther from the needed bands, the less likely to equal them by chance.
    order = np.argsort(-np.abs(bands[:, None] - chosen).min(axis=1), kind="stable")
    first = np.unique(columns)
    first = np.union1d(first, order[: max(LEAST_BANDS - len(first), 0)])
    quick = only(scene.read, bands[first])
    wavelengths, fwhm = (None if one is None else one[chosen] for one in (scene.wavelengths, scene.fwhm))
    centres = {
        at: wavelengths[at] for at, need in enumerate(needs) if need.centre and wavelengths is not None
    }
    return replace(
        scene,
        bands=len(needs),
        dtype=np.dtype(np.float32),
        read=_Needed(spread, columns, quick, first, centres, keep_gaps),
        wavelengths=wavelengths,
        fwhm=fwhm,
        flagged=None,
        selected=None,
        scale=None,
        offset=None,
        nodata=np.nan,
        identity=scene.identity and fingerprint(scene.identity, chosen.tolist(), list(centres), keep_gaps),
        keep_fill=True,
        keep_gaps=True,
        fill=spread.fill,
        source=spread,
        reading_bytes=(spread if quick else scene).bands * scene.dtype.itemsize,
        notes=(*scene.notes, *_taken(scene, needs, chosen), *_units(scene, needs, peak)),
    )


def _look(scene: Scene, needs: Sequence[NeededBand]) -> tuple[np.ndarray, np.ndarray, Scene, float]:
    """Each need's band; those and the sound ones of a spread; a scene of these; and its peak value."""
    unflagged = unflagged_bands(scene)
    dead: dict[int, str] = {}
    while True:
        chosen = choose_bands(scene, needs, dead)
        steps = np.linspace(0, len(unflagged) - 1, SPREAD_BANDS).round().astype(int)
        bands = np.union1d(chosen, unflagged[steps])
        # The user's mask does not decide which bands hold something.
        looked = replace(with_bands(scene, bands), selected=None, read_mask=scene.fill.file_mask)
        seen = survey(looked, PIXELS)
        values = _physical(looked, seen.stored, np.arange(len(bands)))
        least, most = np.fmin.reduce(values), np.fmax.reduce(values)
        # As for any bad band, a fault that all share is no reason to refuse some.
        constant = (least == most) & (least < most).any() & (len(values) >= CELL**2)
        dead |= dict.fromkeys(bands[constant], CONSTANT) | dict.fromkeys(bands[np.isnan(most)], MISSING)
        if not dead.keys() & set(chosen):
            break
    sound = np.isin(bands, chosen)
    sound |= ~np.isin(np.arange(len(bands)) + 1, list(bad_bands(looked, seen))) & ~np.isnan(most)
    spread = replace(with_bands(scene, bands[sound]), selected=None)
    spread.fill.border = border_spectra(looked)[:, sound]
    solar = sound if looked.wavelengths is None else sound & (looked.wavelengths < THERMAL)
    # Not the brightest band, since one that is noise, or a quality layer, may peak anywhere.
    peaks = np.nanpercentile(np.abs(values[:, solar]), 90, axis=0) if solar.any() else 0
    return chosen, bands[sound], spread, float(np.percentile(peaks, 75, method="lower"))


def _taken(scene: Scene, needs: Sequence[NeededBand], chosen: np.ndarray) -> Iterator[str]:
    taken: dict[str, dict[str, None]] = defaultdict(dict)
    for need, band in zip(needs, chosen, strict=True):
        taken[need.purpose][f"{need.name or need} from {describe_band(scene, band)}"] = None
    for purpose, bands in taken.items():
        yield f"{purpose} takes {', '.join(bands)}."


def _units(scene: Scene, needs: Sequence[NeededBand], peak: float) -> Iterator[str]:
    """Large values may be scaled reflectance, radiance or counts, and only the user knows which."""
    if peak <= BRIGHTEST:
        return
    found = f"the values of {scene.name} reach about {peak:,.0f}"
    if scene.scale is not None and (scene.scale != 1).any():
        remedy = "That is with the file's own scale, so use a reflectance product."
    else:
        factor = 100 if peak <= 150 else 10_000
        remedy = (
            f"If they are reflectance × {factor:,}, and not radiance or counts, give --scale {1 / factor:g}."
        )
    for need in needs:
        if need.units == "reflectance":
            raise HsiError(f"{need.purpose} assumes reflectance from 0 to 1, but {found}. {remedy}")
    if purposes := dict.fromkeys(need.purpose for need in needs if need.units == "own"):
        yield f"The scene's own units apply to {', '.join(purposes)}: {found}. {remedy}"


def _physical(scene: Scene, stored: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Stored values (n, band), which are those of the scene's bands `columns`, with NaN where missing."""
    with np.errstate(over="ignore"):
        values = stored.astype(np.float32)
    for missing in (missing_values(scene, stored), lone_codes(scene, stored)):
        if missing is not None:
            np.copyto(values, np.nan, where=missing)
    if scene.scale is not None:
        values *= scene.scale[columns].astype(np.float32)
    if scene.offset is not None and scene.offset.any():
        values += scene.offset[columns].astype(np.float32)
    return values


@dataclass(frozen=True, eq=False)
class _Needed:
    """`columns` and `first` count among the bands of `spread`. `quick` reads `first`, if that saves work."""

    spread: Scene
    columns: np.ndarray
    quick: Read | None
    first: np.ndarray
    centres: dict[int, float]
    keep_gaps: bool

    def __call__(self, window: Window) -> np.ndarray:
        stored = (self.quick or self.spread.read)(window).reshape(window.size, -1)
        empty = self._empty(window, stored) if self.quick else self._judge(stored)
        places = np.searchsorted(self.first, self.columns) if self.quick else self.columns
        values = _physical(self.spread, stored.T[places].T, self.columns)
        for channel, centre in self.centres.items():
            values[:, channel] = np.where(np.isnan(values[:, channel]), np.nan, centre)
        if not self.keep_gaps:
            empty |= np.isnan(values).any(axis=1)
        if empty.any():
            np.copyto(values, np.nan, where=empty[:, None])
        return values.reshape(*window.shape, -1)

    def _judge(self, stored: np.ndarray) -> np.ndarray:
        return is_empty(self.spread, np.arange(self.spread.bands), stored, stored)

    def _empty(self, window: Window, first: np.ndarray) -> np.ndarray:
        """Which pixels are fill. The other bands are read only around those that may be."""
        suspect = is_flat(first)
        if suspect.any() and (missing := missing_values(self.spread, first[:, :1])) is not None:
            suspect &= ~missing[:, 0]
        for spectrum in border_spectra(self.spread):
            suspect |= has_spectrum(first, spectrum[self.first], np.arange(len(self.first)))
        if suspect.any():
            rows, columns = np.nonzero(suspect.reshape(window.shape))
            rows, columns = rows + window.top, columns + window.left
            outer = Window(*map(int, (rows.min(), columns.min(), rows.max() + 1, columns.max() + 1)))
            suspect[suspect] = self._judge(self.spread.read(outer)[rows - outer.top, columns - outer.left])
        return suspect
