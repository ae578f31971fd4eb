"""The scenes beneath a finished map, read at the pixels of its picture."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hsitools.engine.progress import Bars
from hsitools.engine.settings import Settings
from hsitools.errors import HsiError
from hsitools.io.labels.overlay import misplaced, placement_notes
from hsitools.io.labels.reproject import between
from hsitools.io.scenes.bands import format_ranges
from hsitools.reports.composite import Composite
from hsitools.reports.thinning import Thinning, good_bands, read_together, spectra_at
from hsitools.scene import Scene
from hsitools.wording import some

SAME_WITHIN_NM = 1


class Beneath:
    """Scenes on any grids, under the `raster` of a map. Where they overlap the last counts, as in a mosaic.

    Attributes:
        bands: The indexes of the bands that are good in every scene.
        wavelengths: Their centres, where known.
        account: A sentence that names the scenes and those bands.
        notes: What is assumed or left out.
    """

    def __init__(self, raster: Scene, scenes: Sequence[Scene], settings: Settings) -> None:
        self._raster, self._settings, first = raster, settings, scenes[0]
        self._scenes = [scene for scene in scenes if _same_bands(scene, first)]
        self.notes = placement_notes(raster, [scene.grid for scene in self._scenes])
        self.notes += [
            f"{scene.name} has other bands than {first.name}, so it is left out of the picture and spectra."
            for scene in scenes
            if scene not in self._scenes
        ]
        self.bands = np.array(sorted(set.intersection(*(set(good_bands(scene)) for scene in self._scenes))))
        if not len(self.bands):
            raise HsiError(f"{first.name} has no usable band to show. Check --bands and --nodata.")
        names, used = some([scene.name for scene in self._scenes]), format_ranges(self.bands + 1)
        self.account = f"The colour picture and the spectra are from {names}, in the bands {used}."
        self.wavelengths = None if first.wavelengths is None else first.wavelengths[self.bands]

    def look(self, thinning: Thinning, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The colour bands (y, x, 3) of the picture, and the moments (3, group, band) of its spectra.

        `groups` (y, x) are numbered from 0 to `count` - 1, and are -1 at pixels that belong to none.
        """
        colours, groups = Composite.choose(self.wavelengths, len(self.bands)).bands, groups.ravel()
        image = np.full((groups.size, 3), np.nan, np.float32)
        moments = np.zeros((3, count, len(self.bands)))
        for index, spectra in self._read(*thinning.pixels()):
            image[index], own = spectra[:, colours], groups[index]
            for group in np.unique(own[own >= 0]):
                members = spectra[own == group].astype(float)
                members[missing := np.isnan(members)] = 0
                moments[:, group] += (
                    (~missing).sum(0),
                    members.sum(0),
                    np.einsum("ij,ij->j", members, members),
                )
        if np.isnan(image).all():
            raise misplaced(self._raster, [scene.grid for scene in self._scenes])
        if bare := np.count_nonzero((groups >= 0) & np.isnan(image).all(axis=1)):
            share = bare / np.count_nonzero(groups >= 0)
            self.notes.append(f"The scene has no spectra for {share:.2%} of the map.")
        return image.reshape(*thinning.shape, 3), moments

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The spectra (pixel, band) under a few pixels of the map."""
        found = np.full((len(rows), len(self.bands)), np.nan)
        for index, spectra in self._read(rows, columns):
            found[index] = spectra
        return found

    def _read(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The indexes and spectra of those of the map's pixels that have one, a few at a time."""
        waiting, threads = np.ones(len(rows), bool), self._settings.threads
        reads = []
        for scene in reversed(self._scenes):
            x, y = np.floor(between(self._raster.grid, scene.grid)(columns + 0.5, rows + 0.5))
            inside = np.flatnonzero((x >= 0) & (x < scene.grid.width) & (y >= 0) & (y < scene.grid.height))
            y, x = y[inside].astype(np.int32), x[inside].astype(np.int32)
            reads += [(scene, inside[own], y[own], x[own]) for own in read_together(scene, y, x)]
        with (
            ThreadPoolExecutor(threads) as pool,
            Bars(self._settings.progress).bar("Reading spectra", len(reads)) as advance,
        ):
            for start in range(0, len(reads), threads):
                pending = [
                    (index, pool.submit(spectra_at, scene, self.bands, self.bands, y, x))
                    for scene, index, y, x in reads[start : start + threads]
                ]
                for index, future in pending:
                    fresh = waiting[index] & ~np.isnan(spectra := future.result()).all(axis=1)
                    waiting[index[fresh]] = False
                    yield index[fresh], spectra[fresh]
                    advance()


def _same_bands(scene: Scene, other: Scene) -> bool:
    if scene.bands != other.bands or scene.wavelengths is None or other.wavelengths is None:
        return scene.bands == other.bands
    return np.allclose(scene.wavelengths, other.wavelengths, 0, SAME_WITHIN_NM)
