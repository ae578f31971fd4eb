"""The scenes that a model is fitted on, and the bands that they have in common."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from hsitools.contract.needs import NeededBand
from hsitools.engine.spectra import to_spectra
from hsitools.errors import HsiError
from hsitools.io.scenes.bad_bands import dead_bands, empty_bands
from hsitools.io.scenes.choose import choose_bands
from hsitools.io.scenes.needed import on_needed_bands
from hsitools.io.scenes.nodata import offered_bands
from hsitools.io.scenes.noisy_bands import fault_names, find_faults
from hsitools.io.scenes.survey import SAMPLE, Each, Survey, survey, survey_size
from hsitools.models.bands import Bands, NeededBands, without_dead_bands
from hsitools.models.compatibility import PIXELS, Signature, level_of, thinned
from hsitools.models.levelling import Levelling
from hsitools.resampling import band_widths
from hsitools.scene import Scene

Result = TypeVar("Result")

NOT_SHARED = "not in every scene"
LEAST_SHARE = 1024
"""Pixels that are surveyed in even the smallest scene of a campaign."""
JUDGED = 8
"""Noisy bands and stripes are looked for in up to so many scenes, spread over a campaign."""


@dataclass(frozen=True)
class Member:
    """A scene, its index for each of the pool's bands, and its survey. It may be made from a `source`."""

    scene: Scene
    bands: np.ndarray
    seen: Survey
    source: Scene | None = None

    @property
    def given(self) -> Scene:
        """The scene as the user gave it."""
        return self.source or self.scene

    def spectra(self, about: int | None = None) -> Tensor:
        """The survey's valid spectra: all, or about so many."""
        stored = thinned(self.seen.stored, about) if about else self.seen.stored
        return to_spectra(self.scene, self.bands, stored, torch.device("cpu"))[0]


@dataclass(frozen=True)
class Pool:
    """`dropped` gives the reason for each bad band, by its number in the first of the majority's scenes."""

    members: list[Member]
    bands: Bands
    dropped: dict[int, str]
    levelling: Levelling | None = None
    notes: Sequence[str] = ()
    striped: bool = False

    @property
    def judged(self) -> list[Member]:
        return self.members[:: -(-len(self.members) // JUDGED)]

    def without(self, reasons: dict[int, str]) -> Pool:
        """With fewer bands. `reasons` is by their place among the pool's."""
        kept = ~np.isin(np.arange(len(self.bands.numbers)), list(reasons))
        lists: dict[str, Any] = {
            name: list(compress(values, kept))
            for name, values in vars(self.bands).items()
            if isinstance(values, list)
        }
        dropped = self.dropped | {self.bands.numbers[at]: why for at, why in reasons.items()}
        return replace(
            self,
            members=[replace(member, bands=member.bands[kept]) for member in self.members],
            bands=replace(self.bands, **lists),
            dropped=dict(sorted(dropped.items())),
            levelling=self.levelling and self.levelling.on(kept),
        )


def shares(scenes: Sequence[Scene], pixels: int) -> list[int]:
    """Each scene's part of a sample, by its area."""
    total = sum(scene.grid.whole.size for scene in scenes)
    return [max(pixels * scene.grid.whole.size // total, LEAST_SHARE) for scene in scenes]


def pool_scenes(scenes: Sequence[Scene], each: Each, resample: bool | None = None) -> Pool:
    """Survey the scenes. One that cannot be read, or that is unlike the majority, has no part in the fit."""
    sizes = dict(zip(scenes, shares(scenes, survey_size(scenes)), strict=True))
    surveys = _attempted(scenes, lambda scene: survey(scene, sizes[scene], each))
    if resample and len({_sensor(scene) for scene in surveys if scene.wavelengths is not None}) > 1:
        pool = _on_shared_bands(surveys, lambda view, scene: survey(view, sizes[scene], each))
    else:
        pool = _on_usual_bands(surveys)
    pool = _without_noise(pool)
    return _telling(replace(pool, members=_on_one_scale(pool.members, pool.bands)), scenes)


def pool_needed(scenes: Sequence[Scene], each: Each, needs: list[NeededBand], learns: bool) -> Pool:
    """The scenes that have the bands which a method needs, whatever their sensors."""
    sizes = dict(zip(scenes, shares(scenes, SAMPLE if learns else PIXELS), strict=True))

    def member(scene: Scene) -> Member:
        view = on_needed_bands(scene, needs, keep_gaps=not learns)
        return Member(view, np.arange(len(needs)), survey(view, sizes[scene], each), scene)

    members = list(_attempted(scenes, member).values())
    first = members[0].given
    bands = NeededBands(**vars(Bands.of(first, choose_bands(first, needs, {}))), needs=needs, learnt=learns)
    given = _attempted([member.given for member in members], bands.match)
    members = [member for member in members if member.given in given]
    return _telling(Pool(_on_one_scale(members, bands) if learns else members, bands, {}), scenes)


def _attempted(scenes: Sequence[Scene], function: Callable[[Scene], Result]) -> dict[Scene, Result]:
    """The results for the scenes that give one. If none does, the first one's error."""
    results, refusals = {}, []
    for scene in scenes:
        try:
            results[scene] = function(scene)
        except HsiError as error:
            refusals.append(error)
    if not results:
        raise refusals[0]
    return results


def _telling(pool: Pool, scenes: Sequence[Scene]) -> Pool:
    for scene in scenes:
        if all(member.given is not scene for member in pool.members):
            logging.getLogger("hsitools").warning(
                f"{scene.name} is left out of the fit, which is on scenes like {pool.members[0].scene.name}."
            )
    return pool


def _sensor(scene: Scene) -> tuple[int, bytes | None]:
    return scene.bands, None if scene.wavelengths is None else scene.wavelengths.round().tobytes()


def _on_shared_bands(surveys: dict[Scene, Survey], look: Callable[[Scene, Scene], Survey]) -> Pool:
    """Those of the sensor with the widest bands, since no resampling adds detail, that all others cover."""
    widths = {s: np.median(band_widths(s.wavelengths, s.fwhm)) for s in surveys if s.wavelengths is not None}
    reference = max(widths, key=widths.__getitem__)
    dropped = dead_bands(reference, surveys[reference])
    shared = offered_bands(without_dead_bands(reference, surveys[reference]))
    for scene in widths:
        sound = without_dead_bands(scene, surveys[scene])
        if _sensor(scene) == _sensor(reference):
            covered = np.isin(shared, offered_bands(sound))
        else:
            covered = Bands.of(reference, shared).covered(sound)
        if covered.any():
            dropped |= dict.fromkeys((shared[~covered] + 1).tolist(), NOT_SHARED)
            shared = shared[covered]
    bands = Bands.of(reference, shared)

    def member(scene: Scene) -> Member:
        view, found = bands.view(scene, resample=True)
        return Member(view, found, surveys[scene] if view is scene else look(view, scene), scene)

    return Pool(list(_attempted(list(surveys), member).values()), bands, dict(sorted(dropped.items())))


def _on_usual_bands(surveys: dict[Scene, Survey]) -> Pool:
    """Those of the commonest sensor. Of two as common, one that states its wavelengths goes first."""
    counts = Counter(map(_sensor, surveys))
    reference = max(surveys, key=lambda scene: (counts[_sensor(scene)], scene.wavelengths is not None))
    offered = offered_bands(reference)
    located, faults = {}, {}
    for scene, seen in surveys.items():
        try:
            located[scene] = Bands.of(reference, offered).locate(scene)
        except HsiError:
            continue
        reasons = (dead_bands if len(surveys) > 1 else empty_bands)(scene, seen)
        faults[scene] = [reasons.get(at + 1, "") if at >= 0 else NOT_SHARED for at in located[scene]]

    table = np.array(list(faults.values()))
    bad = table != ""
    usual = 2 * bad.sum(axis=0) <= len(table)
    # A scene that lacks a few of the usual bands costs the pool those; one that lacks more is left out.
    lacking = bad & usual
    sound = lacking.sum(axis=1) <= 0.1 * usual.sum()
    sound |= not sound.any()
    kept = usual & ~lacking[sound].any(axis=0)
    if not kept.any():
        raise HsiError("The scenes have no usable band in common. Fit them apart, with --per-scene.")
    dropped = {
        n: why for n, why in empty_bands(reference, surveys[reference]).items() if n - 1 not in offered
    }
    dropped |= {int(offered[at]) + 1: str(max(table[:, at])) for at in np.flatnonzero(~kept)}

    members = [Member(s, located[s][kept], surveys[s]) for s, ok in zip(faults, sound, strict=True) if ok]
    return Pool(members, Bands.of(reference, offered[kept]), dict(sorted(dropped.items())))


def _without_noise(pool: Pool) -> Pool:
    reasons = fault_names([find_faults(m.scene, m.bands, m.seen.places, m.seen.stored) for m in pool.judged])
    note = "Bands that are noise or absorption edges are left out. --bands 1- keeps them."
    return replace(pool.without(reasons), notes=[note]) if reasons else pool


def _on_one_scale(members: list[Member], bands: Bands) -> list[Member]:
    """The members that have valid pixels, in the units that most of them share."""
    spectra = {member.scene: x for member in members if len(x := member.spectra(LEAST_SHARE // 2))}
    if len(spectra) < 2:
        return [member for member in members if member.scene in spectra] or members
    levels = np.log([level_of(x) + 1e-30 for x in spectra.values()])
    # Scenes within a factor of 3 of each other are surely in the same units.
    groups = np.abs(levels[:, None] - levels) <= np.log(3)
    # Of two groups as large, the one with the larger values is the one that lacks a scale.
    peers = max(groups, key=lambda group: (group.sum(), -levels[group].mean()))
    usual = Signature.of(bands, torch.cat(list(compress(spectra.values(), peers))))
    return [m for m in members if m.scene in spectra and not usual.in_other_units(spectra[m.scene])]
