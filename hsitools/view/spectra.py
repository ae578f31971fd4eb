"""A scene's spectra: of one pixel, of a map's classes, and their best matches in a library."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hsitools.grid import Grid, Window
from hsitools.io.scenes.bad_bands import bad_bands
from hsitools.io.scenes.block_cache import keeping_blocks
from hsitools.io.scenes.nodata import offered_bands
from hsitools.io.scenes.physical import Physical
from hsitools.io.scenes.survey import SAMPLE, survey
from hsitools.matching import band_depths, comparable, remove_continuum, shapes, spectral_angles
from hsitools.scene import Scene
from hsitools.view.layers import ClassLayer
from hsitools.view.mosaic import Mosaic, Tiles, overview

if TYPE_CHECKING:
    from hsitools.io.libraries.library import Library

SURVEYED = 16_384
"""Pixels behind the class means of a scene that is not small."""
ENOUGH = 16
"""A class with fewer pixels than this in the survey is looked for on the map."""
MOST_SOUGHT = 1024
MATCHES = 3


class Spectrum(NamedTuple):
    """The pixel's `values` in every band, with NaN where there is none."""

    row: int
    column: int
    values: np.ndarray
    name: str = ""


class Mean(NamedTuple):
    values: np.ndarray
    deviation: np.ndarray
    pixels: int


class Match(NamedTuple):
    name: str
    angle: float
    values: np.ndarray


@dataclass(frozen=True)
class ClassSpectra:
    """For each value of a map, the `moments` (3, band) of some of its pixels: count, sum, sum of squares."""

    moments: dict[int, np.ndarray]

    def mean(self, values: list[int]) -> Mean | None:
        """Of these classes together."""
        if not (found := [self.moments[value] for value in values if value in self.moments]):
            return None
        count, total, squares = np.sum(found, axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = total / count
            return Mean(mean, np.sqrt(np.maximum(squares / count - mean**2, 0)), int(count.max()))


class Spectra:
    """Reads a scene's spectra. `good` marks the bands that a method would use, once there is a `sample`."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self._read = scene, Physical(keeping_blocks(scene))
        self.axis = np.arange(1.0, scene.bands + 1) if scene.wavelengths is None else scene.wavelengths
        self.good = np.isin(np.arange(scene.bands), offered_bands(scene))
        self._sample: tuple[np.ndarray, np.ndarray] | None = None
        self._lock = threading.Lock()

    def at(self, row: int, column: int) -> Spectrum:
        return Spectrum(row, column, self._read(Window(row, column, row + 1, column + 1))[0, 0])

    def shown(self, values: np.ndarray, continuum: bool = False, bad: bool = False) -> np.ndarray:
        """A spectrum with gaps at the bad bands, unless those are wanted."""
        values = np.where(self.good | bad, values, np.nan)
        return remove_continuum(values[None], self.scene.wavelengths)[0] if continuum else values

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The places (n, 2) and the values (n, band) of the scene's survey, which is made once."""
        with self._lock:
            if self._sample is None:
                scene = self.scene
                seen = survey(scene, SAMPLE if scene.grid.whole.size <= SAMPLE else SURVEYED)
                self.good = self.good & ~np.isin(np.arange(scene.bands) + 1, list(bad_bands(scene, seen)))
                line = replace(
                    scene, grid=Grid(1, len(seen.stored)), read=lambda _: seen.stored, read_mask=None
                )
                self._sample = seen.places, Physical(line)(line.grid.whole)[0]
            return self._sample

    def of_classes(self, layer: ClassLayer, tiles: Tiles) -> ClassSpectra:
        places, values = self.sample()
        classes = _classes_at(layer, tiles, places)
        groups = {int(value): values[classes == value] for value in np.unique(classes[classes > 0])}
        if self.scene.grid.whole.size > SAMPLE:
            coarse = overview(tiles, layer.pixels, 1024)
            seen = coarse.complete()[..., 0]
            rare = [value for value in layer.rows if len(groups.get(value, ())) < ENOUGH]
            for value in [value for value in rare if (seen == value).any()][: MOST_SOUGHT // ENOUGH]:
                found = np.argwhere(seen == value) * coarse.step
                spread = found[:: -(-len(found) // ENOUGH)].tolist()
                # An overview gives a class of the pixels around a place.
                own = [self.at(*place).values for place in spread if layer.at(*place) == value]
                if len(own) > len(groups.get(value, ())):
                    groups[value] = np.array(own)
        return ClassSpectra({value: _moments(spectra) for value, spectra in groups.items()})


class Matcher:
    """A library on the bands of a scene. `field` names its spectra; None for their own names."""

    def __init__(self, library: Library, scene: Scene) -> None:
        from hsitools.extraction.legend import on_scene

        placed, notes = on_scene(library, scene), list[str]()
        self.library = placed.take(comparable(placed.spectra, placed.names, notes.append))
        self.notes, self.bands = (*placed.notes, *notes), np.asarray(placed.band_numbers) - 1
        self.spectra = np.full((len(self.library.names), scene.bands), np.nan)
        self.spectra[:, self.bands] = self.library.spectra
        self.shapes = [shapes(self.library.spectra, placed.wavelengths, each) for each in (False, True)]
        self.name_by(None)

    def name_by(self, field: str | None) -> None:
        self.field, self._naming = field, self.library.classes(field)

    def best(self, values: np.ndarray, continuum: bool = False) -> list[Match]:
        """The nearest spectrum of each of the nearest names."""
        shared = values[None, self.bands]
        shared = band_depths(shared, self.library.wavelengths) if continuum else shared
        angles = spectral_angles(shared, self.shapes[continuum])[0]
        classes, names = self._naming
        order = np.argsort(angles, kind="stable")
        firsts = order[np.sort(np.unique(classes[order], return_index=True)[1])][:MATCHES]
        return [
            Match(names[classes[at]], float(angles[at]), self.spectra[at]) for at in firsts if angles[at] < 90
        ]


def as_library(collected: Sequence[Spectrum], scene: Scene) -> Library:
    """With each one's row and column, and its place on the ground if that is known."""
    from hsitools.io.libraries.library import Library

    fields = {key: [str(getattr(one, key)) for one in collected] for key in ("row", "column")}
    if (transform := scene.grid.transform) is not None:
        x, y = zip(*(transform @ (one.column + 0.5, one.row + 0.5) for one in collected), strict=True)
        fields |= {"x": list(map(str, x)), "y": list(map(str, y))}
    offered = np.isin(np.arange(scene.bands), offered_bands(scene))
    values = np.where(offered, [one.values for one in collected], np.nan)
    return Library(
        "The collected spectra",
        values,
        [one.name for one in collected],
        scene.wavelengths,
        scene.fwhm,
        fields,
    )


def _classes_at(layer: ClassLayer, tiles: Tiles, places: np.ndarray) -> np.ndarray:
    """The class at each row and column, or 0."""
    shape, classes = np.array(layer.pixels.tile(1)), np.zeros(len(places), int)
    corners, tile_of = np.unique(places // shape, axis=0, return_inverse=True)
    for index in range(len(corners)):
        own = places[chosen := tile_of.ravel() == index]
        window = Window(*own.min(axis=0).tolist(), *(own.max(axis=0) + 1).tolist())
        values = Mosaic(tiles, layer.pixels, window, 1).complete()[..., 0]
        classes[chosen] = np.nan_to_num(values[*(own - window[:2]).T])
    return classes


def _moments(spectra: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(spectra).astype(float)
    return np.array([np.isfinite(spectra).sum(axis=0), values.sum(axis=0), (values**2).sum(axis=0)])
