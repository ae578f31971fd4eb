"""The accuracy of `sam` with the class means from the western half of each class, and on diluted minerals.

HSITOOLS_TEST_DATA=FOLDER python tests/benchmarks/matching_accuracy.py
"""

import os
from pathlib import Path

import numpy as np
import rasterio
import xarray as xr
from scenes import split

import hsitools

FOLDER = Path(os.environ["HSITOOLS_TEST_DATA"])
MINERALS = (
    *("Actinolite", "Buddingtonite", "Chlorite", "Dickite", "Epidote", "Gypsum", "Halloysite", "Illite"),
    *("Jarosite", "Nontronite", "Pyrophyllite", "Talc"),
)


def accuracies(cube, library, truth, test):
    """Without and with the continuum removed. The library's classes are in the order of the truth's."""
    values, figures = np.union1d(truth, 0), []
    for continuum in (False, True):
        model = hsitools.fit("sam", cube, library=library, continuum=continuum, cache=False)
        figures.append(np.mean(np.append(values, 0)[model.predict(cube).values][test] == truth[test]))
    return " | ".join(f"{100 * figure:.1f}" for figure in figures)


for name in ("salinas-a", "jasper-ridge", "muufl", "potsdam"):
    cube = FOLDER / "scenes" / name / "cube.tif"
    with rasterio.open(cube.with_name("truth.tif")) as raster:
        truth = raster.read(1)
    train, test = split(truth, "halves", 0)
    means = hsitools.spectra(cube, truth * train)
    print(f"| {name} | {accuracies(cube, means, truth, test)} |", flush=True)

# Every other sample of each mineral is mixed with featureless soil, and the library lacks those samples.
usgs = hsitools.open_library(FOLDER / "libraries/usgs-envi/s06av95a_envi.sli")
words, nm = [name.split() for name in usgs["name"].values], usgs.wavelength.values
samples = [name[:2] for name in words if name[0] in MINERALS]
tested = [
    [mineral, sample]
    for mineral in MINERALS
    for sample in sorted({sample for own, sample in samples if own == mineral})[1::2]
]
held_out, used = np.array([name[:2] in tested for name in words]), (nm >= 2000) & (nm <= 2450)
rows = np.flatnonzero(held_out & np.isfinite(usgs.values[:, used]).all(axis=1))
truth, random = np.array([words[row][0] for row in rows]), np.random.default_rng(0)
print(f"{len(rows)} spectra of {len(tested)} samples of {len(set(truth))} minerals")
for share in (1, 0.5, 0.2):
    mixed = share * usgs.values[rows][:, None, used] + (1 - share) * (0.2 + nm[used] / 25_000)
    noisy = mixed + random.normal(0, 0.002, (len(rows), 20, used.sum()))
    cube, figures = xr.DataArray(noisy, {"wavelength": ("band", nm[used])}, ("y", "x", "band")), []
    for material in ((), MINERALS):
        for continuum in (False, True):
            options = {"material": material, "label_field": "material", "continuum": continuum}
            model = hsitools.fit("sam", cube, library=usgs[~held_out], cache=False, **options)
            names = np.array(["", *model.output.legend.names])[model.predict(cube).values]
            figures.append(f"{100 * np.mean(names == truth[:, None]):.0f}")
    print(f"| {share:.0%} | {' | '.join(figures)} |", flush=True)
