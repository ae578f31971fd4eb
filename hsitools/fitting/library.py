"""A spectral library on the bands of a fit."""

from dataclasses import replace

import numpy as np
import torch

from hsitools.contract.task import TASKS
from hsitools.fitting.data import FitData, Spectra
from hsitools.fitting.pool import Pool
from hsitools.fitting.recipe import Recipe
from hsitools.io.libraries.bands import on_bands
from hsitools.io.scenes.library_sample import whole_sample
from hsitools.matching import usual_bands
from hsitools.models.compatibility import PIXELS


def with_library(pool: Pool, data: FitData, recipe: Recipe) -> tuple[Pool, FitData]:
    """The pool and the data without the bands that the library lacks, and with its spectra.

    To learn targets, a band must be in half of the spectra, since the others' gaps are filled in.
    """
    assert recipe.library is not None
    bands, task = pool.bands, TASKS[recipe.method.task]
    sample = data.sample(PIXELS).cpu().numpy()
    whole, materials = whole_sample(pool.members[0].scene, pool.members[0].seen), recipe.shared.material
    library = on_bands(
        recipe.library, bands.wavelengths, bands.fwhm, bands.numbers, bands.count, sample, whole, materials
    )
    kept = usual_bands(library.spectra) if task.targets else np.isfinite(library.spectra).any(axis=0)
    library = library.take(np.isfinite(library.spectra[:, kept]).any(axis=1))
    pool = pool.without(dict.fromkeys(np.flatnonzero(~kept).tolist(), "not in the library"))
    classes, names = library.classes(None if task.targets == "numbers" else recipe.shared.label_field)
    spectra = torch.from_numpy(library.spectra[:, kept].astype(np.float32))
    return pool, replace(
        data,
        _pool=pool,
        _key=None,
        _library=Spectra(spectra, library.names, torch.from_numpy(classes), names),
        _targets=library.numbers(recipe.shared.label_field or "") if task.targets == "numbers" else None,
        _recent={},
        classes=len(names),
        notes=[*data.notes, *library.notes],
    )
