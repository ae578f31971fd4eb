"""A scene on the bands of another sensor."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hsitools.errors import HsiError
from hsitools.grid import Window
from hsitools.identity import fingerprint
from hsitools.io.scenes.bad_bands import dead_bands
from hsitools.io.scenes.physical import Physical
from hsitools.io.scenes.survey import survey
from hsitools.io.scenes.values import take
from hsitools.resampling import resample, resampling_matrix
from hsitools.scene import Fill, Scene


def resampled(scene: Scene, wavelengths: ArrayLike, fwhm: ArrayLike | None = None) -> Scene:
    """The scene's physical values, as float32 on bands of these centres and widths, in nanometres.

    Only its selected bands that are neither flagged, missing nor constant are drawn on. A band that those
    do not cover is flagged, and NaN throughout; so is every band of a pixel that is nodata or fill.
    """
    centres = np.array(wavelengths, float)
    widths = None if fwhm is None else np.array(fwhm, float)
    if scene.wavelengths is None:
        raise HsiError(
            f"{scene.name} states no wavelengths, so it cannot be resampled. Give them with --band-centres."
        )
    used = np.ones(scene.bands, bool) if scene.selected is None else scene.selected.astype(bool)
    used[[number - 1 for number in dead_bands(scene, survey(scene))]] = False
    own = scene.wavelengths[used]
    matrix = resampling_matrix(own, None if scene.fwhm is None else scene.fwhm[used], centres, widths)
    uncovered = np.isnan(matrix).any(axis=1)
    if uncovered.all():
        raise HsiError(
            f"The usable bands of {scene.name} ({own.min():g}-{own.max():g} nm) cover none of "
            f"the bands wanted ({centres.min():g}-{centres.max():g} nm). Check the wavelengths of both."
        )
    target = [centres.tolist(), None if widths is None else widths.tolist()]
    return replace(
        scene,
        bands=len(centres),
        dtype=np.dtype(np.float32),
        read=_Resampled(Physical(replace(scene, selected=used)), np.flatnonzero(used), matrix),
        wavelengths=centres,
        fwhm=widths,
        flagged=uncovered if uncovered.any() else None,
        selected=None,
        nodata=np.nan,
        scale=None,
        offset=None,
        identity=scene.identity and fingerprint(scene.identity, "resampled", target),
        # Fill is judged on the stored values, and is NaN by now.
        keep_fill=True,
        fill=Fill(scene.fill.file_mask),
    )


@dataclass(frozen=True, eq=False)
class _Resampled:
    source: Physical
    bands: np.ndarray
    matrix: np.ndarray

    def __call__(self, window: Window) -> np.ndarray:
        spectra = take(self.source(window).reshape(window.size, -1), self.bands, axis=1)
        return resample(spectra, self.matrix).astype(np.float32, copy=False).reshape(*window.shape, -1)
