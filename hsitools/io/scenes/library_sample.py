"""The pixels of a scene that a library is compared with, to tell what their values are."""

from dataclasses import replace

import numpy as np

from hsitools.io.libraries.bands import PIXELS, Sample
from hsitools.io.scenes.bad_bands import bad_bands
from hsitools.io.scenes.nodata import offered_bands, screen
from hsitools.io.scenes.survey import Survey
from hsitools.scene import Scene


def good_sample(scene: Scene, seen: Survey) -> Sample:
    """Whole spectra from a survey, in the good bands among those that are selected."""
    bands = np.setdiff1d(offered_bands(scene) + 1, list(bad_bands(scene, seen))) - 1
    _, stored, missing = screen(scene, bands, seen.stored[:: max(1, len(seen.stored) // PIXELS)])
    pixels = stored if missing is None else stored[~missing.any(axis=1)]
    if scene.scale is not None and scene.offset is not None:
        pixels = pixels * scene.scale[bands] + scene.offset[bands]
    centres, widths = (None if known is None else known[bands] for known in (scene.wavelengths, scene.fwhm))
    return Sample(pixels.astype(float), bands + 1, centres, widths)


def whole_sample(scene: Scene, seen: Survey) -> Sample | None:
    """Likewise in all of the file's good bands, if only some are selected."""
    if scene.selected is None or scene.selected.all():
        return None
    whole = good_sample(replace(scene, selected=None, keep_noisy=False), seen)
    return whole if whole.pixels.any() else None
