"""A model's bands, and how a scene comes to have them: as it is, resampled, or by the method's own list."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hsitools.contract.needs import NeededBand
from hsitools.errors import HsiError
from hsitools.io.scenes.bad_bands import dead_bands
from hsitools.io.scenes.bands import format_ranges
from hsitools.io.scenes.choose import choose_bands
from hsitools.io.scenes.needed import on_needed_bands
from hsitools.io.scenes.nodata import offered_bands
from hsitools.io.scenes.resampled import resampled
from hsitools.io.scenes.survey import Survey, survey
from hsitools.resampling import band_widths, resampling_matrix
from hsitools.scene import Scene
from hsitools.wording import some

OTHER_WIDTH = 1.5
"""Bands that are this many times as wide are another sensor's."""
RECALIBRATION = 5
"""Nanometres by which a band may move and still be the same."""
SURVEYED = 8192


@dataclass(frozen=True)
class Bands:
    """A model's bands: their `numbers` from 1 among the `count` of the training scene, and in nanometres."""

    count: int
    numbers: list[int]
    wavelengths: list[float] | None = None
    fwhm: list[float] | None = None

    @classmethod
    def of(cls, scene: Scene, indexes: np.ndarray) -> Bands:
        centres, widths = (
            None if v is None else v[indexes].tolist() for v in (scene.wavelengths, scene.fwhm)
        )
        return cls(scene.bands, (indexes + 1).tolist(), centres, widths)

    @staticmethod
    def from_json(stored: dict[str, Any]) -> Bands:
        if "needs" not in stored:
            return Bands(**stored)
        return replace(NeededBands(**stored), needs=[NeededBand(**need) for need in stored["needs"]])

    @property
    def any_scene(self) -> bool:
        """Whether the model owes nothing to its training scenes, so that no scene is unlike them."""
        return False

    def locate(self, scene: Scene) -> np.ndarray:
        """Each band's index in `scene`, or -1: by wavelength where both sides know it, else by number."""
        own = np.array(self.numbers) - 1
        if self.wavelengths is None or scene.wavelengths is None:
            if scene.bands != self.count:
                raise self._unmatchable(scene)
            return own
        wanted = np.array(self.wavelengths)
        # A fifth of the band spacing allows for recalibration, and is too little for another sensor.
        tolerance = (
            np.clip(np.median(np.diff(np.sort(wanted))) / 5, 0.01, RECALIBRATION)
            if len(wanted) > 1
            else RECALIBRATION
        )
        gaps = np.abs(wanted[:, None] - scene.wavelengths)
        found = gaps.argmin(axis=1)
        if scene.bands == self.count and (gaps[np.arange(len(own)), own] <= tolerance).all():
            # Where two detectors overlap, the nearest wavelength may be the other detector's.
            found = own
        found = np.where(gaps.min(axis=1) <= tolerance, found, -1)
        if self.fwhm is not None and scene.fwhm is not None and (found >= 0).any():
            ours, theirs = (
                np.median(np.array(self.fwhm)[found >= 0]),
                np.median(scene.fwhm[found[found >= 0]]),
            )
            if 0 < OTHER_WIDTH * min(ours, theirs) < max(ours, theirs):
                raise HsiError(
                    f"{scene.name} is from another sensor: its bands are {theirs:.3g} nm wide, and the "
                    f"model's {ours:.3g} nm. {self._remedy(self.covered(scene))}"
                )
        return found

    def match(self, scene: Scene) -> np.ndarray:
        """As `locate`, but every band must be there and offered."""
        found = self.locate(scene)
        if self.wavelengths is not None and (found < 0).any():
            absent = np.array(self.wavelengths)[found < 0]
            raise HsiError(
                f"{scene.name} lacks {len(absent)} of the model's {len(found)} wavelengths, from "
                f"{absent.min():.1f} to {absent.max():.1f} nm: it has missing bands, or another sensor. "
                + self._remedy(self.covered(scene))
            )
        if scene.flagged is not None:
            self.refuse(scene, found, scene.flagged[found] != 0, "flagged as bad")
        if len(left_out := np.setdiff1d(found, offered_bands(scene)) + 1):
            raise HsiError(
                f"The model needs bands {format_ranges(left_out.tolist())} of {scene.name}, which are not "
                "selected. Leave out --bands and --wavelengths: a model takes the bands that it needs."
            )
        return found

    def refuse(self, scene: Scene, found: np.ndarray, bad: np.ndarray, why: str) -> None:
        """Raise if any is `bad`. The remedy counts the bands of the training scene, which may differ."""
        if bad.any():
            rest = format_ranges(np.array(self.numbers)[~bad].tolist())
            remedy = f"Fit the model again with --bands {rest}." if rest else "Fit a model on this scene."
            raise HsiError(
                f"The model needs bands {format_ranges((found[bad] + 1).tolist())} of {scene.name}, which "
                f"are {why}. {remedy}"
            )

    def view(self, scene: Scene, resample: bool = False) -> tuple[Scene, np.ndarray]:
        """The scene as the model reads it, and each band's index in that."""
        if not resample or self.wavelengths is None or scene.wavelengths is None:
            return scene, self.match(scene)
        sound = without_dead_bands(scene, survey(scene, SURVEYED))
        with suppress(HsiError):
            if scene.bands == self.count:
                return scene, self.match(sound)
        centres, widths, at_ends = self._targets(sound)
        other = resampled(scene, centres, widths) if (covered := self.covered(sound)).all() else None
        if other is None or other.flagged is not None:
            covered = covered if other is None or other.flagged is None else ~other.flagged
            absent = np.array(self.wavelengths)[~covered]
            raise HsiError(
                f"The usable bands of {scene.name} do not cover {len(absent)} of the model's {len(covered)}, "
                f"from {absent.min():.1f} to {absent.max():.1f} nm. {self._remedy(covered)}"
            )
        used = offered_bands(sound)
        theirs = np.median(band_widths(scene.wavelengths, scene.fwhm)[used])
        ours = np.median(band_widths(self.wavelengths, self.fwhm))
        note = f"Resampled from {len(used)} bands {theirs:.3g} nm wide to {other.bands} of {ours:.3g} nm."
        note += " Finer detail is interpolated, not measured." * bool(theirs > OTHER_WIDTH * ours)
        if at_ends.any():
            ends = some([f"{centre:.0f}" for centre in centres[at_ends]])
            note += f" At {ends} nm the scene covers only part of a band, and gives its nearest value."
        return replace(
            other,
            source=sound,
            fill=scene.fill,
            reading_bytes=scene.bands * (scene.dtype.itemsize + 4),
            notes=(*scene.notes, note),
        ), np.arange(other.bands)

    def covered(self, scene: Scene) -> np.ndarray:
        """Which bands can be resampled from those that the scene offers."""
        return ~_uncovered(scene, *self._targets(scene)[:2])

    def _targets(self, scene: Scene) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """The centres and widths to resample to, and which of them lie at an end of the scene's range.

        Of two sensors with one range, the finer covers only half of the other's first and last band.
        """
        centres, fwhm = np.array(self.wavelengths), None if self.fwhm is None else np.array(self.fwhm)
        if not len(offered := offered_bands(scene)) or scene.wavelengths is None:
            return centres, fwhm, np.zeros(len(centres), bool)
        nearest = offered[np.abs(centres[:, None] - scene.wavelengths[offered]).argmin(axis=1)]
        near, widths = scene.wavelengths[nearest], band_widths(centres, fwhm)
        narrower = np.minimum(widths, band_widths(scene.wavelengths, scene.fwhm)[nearest])
        at_ends = _uncovered(scene, centres, fwhm) & (np.abs(near - centres) <= narrower / 2)
        if not at_ends.any():
            return centres, fwhm, at_ends
        return np.where(at_ends, near, centres), np.where(at_ends, narrower / 2, widths), at_ends

    def _remedy(self, covered: np.ndarray) -> str:
        if covered.all():
            return "Give --resample."
        if not covered.any():
            return "The two share no wavelength, so fit a model on this sensor's scenes."
        centres = np.array(self.wavelengths)
        order = np.argsort(centres)
        runs = np.split(order, np.flatnonzero(np.diff(covered[order])) + 1)
        ranges = ",".join(
            f"{centres[run[0]] - 0.06:.1f}-{centres[run[-1]] + 0.06:.1f}" for run in runs if covered[run[0]]
        )
        return f"Fit the model again with --wavelengths {ranges}, and give --resample."

    def _unmatchable(self, scene: Scene) -> HsiError:
        lacking, remedy = {
            (True, False): ("the scene states", "Give them with --band-centres, and --resample."),
            (False, True): ("the model's training scene stated", "Fit it again with --band-centres."),
            (True, True): ("both state", "Give each its --band-centres, and this scene --resample."),
        }[scene.wavelengths is None, self.wavelengths is None]
        return HsiError(
            f"{scene.name} has {scene.bands} bands and the model's sensor has {self.count}, and {lacking} "
            f"no wavelengths to match them by. {remedy}"
        )


@dataclass(frozen=True)
class NeededBands(Bands):
    """Those of a method that names its `needs`. The other fields tell what its first scene gave for them."""

    needs: list[NeededBand] = field(default_factory=list)
    learnt: bool = False
    """Whether the model learnt from its scenes' values, so that others must be like them."""

    @property
    def any_scene(self) -> bool:
        return not self.learnt

    def locate(self, scene: Scene) -> np.ndarray:
        """A band's number means the same only in the sensor that it was given for."""
        found = choose_bands(scene, self.needs, {})
        if numbered := [at for at, need in enumerate(self.needs) if need.number]:
            same = scene.bands == self.count
            if self.wavelengths is not None and scene.wavelengths is not None:
                same = np.abs(scene.wavelengths[found] - self.wavelengths)[numbered].max() <= RECALIBRATION
            if not same:
                raise HsiError(
                    f"{self.needs[numbered[0]].purpose} names bands by number, and {scene.name} is from "
                    "another sensor than the model's. Name them by wavelength, or run on this sensor apart."
                )
        return found

    def match(self, scene: Scene) -> np.ndarray:
        return self.locate(scene)

    def view(self, scene: Scene, resample: bool = False) -> tuple[Scene, np.ndarray]:
        self.match(scene)
        return on_needed_bands(scene, self.needs, keep_gaps=not self.learnt), np.arange(len(self.needs))


def without_dead_bands(scene: Scene, seen: Survey) -> Scene:
    """The scene with only those of its offered bands selected that hold something."""
    dead = np.array(list(dead_bands(scene, seen)), int) - 1
    return replace(scene, selected=np.isin(np.arange(scene.bands), np.setdiff1d(offered_bands(scene), dead)))


def _uncovered(scene: Scene, centres: np.ndarray, fwhm: np.ndarray | None) -> np.ndarray:
    own = Bands.of(scene, offered_bands(scene))
    if not own.wavelengths:
        return np.ones(len(centres), bool)
    return np.isnan(resampling_matrix(own.wavelengths, own.fwhm, centres, fwhm)).any(axis=1)
