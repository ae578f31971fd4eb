"""How supervised models carry to another date or sensor, plain and adapted, and what adapting costs at home.

Usage: HSITOOLS_TEST_DATA=FOLDER python tests/benchmarks/adaptation_accuracy.py [TABLE]...
The tables are dates, sensors, shifted and parts.
"""

import logging
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
import scenes
from scipy.ndimage import gaussian_filter1d, shift

import hsitools
from hsitools.io.labels.training import read_labels

DATA = Path(os.environ["HSITOOLS_TEST_DATA"])
DATES = ("chiapas-1999", "chiapas-2002")
SEEDS = range(3)
BERLIN = DATA / "files/enmap-berlin"
IN_POTSDAM = {"Roof": 1, "Pavement": 2, "Low vegetation": 3, "Tree": 4, "Soil": 5}


def load(name):
    cube = scenes.sample() if name == "indian-pines" else DATA / "scenes" / name / "cube.tif"
    return hsitools.open_cube(cube).compute(), scenes.read(cube.with_name("truth.tif"))[0][0]


def berlin():
    """Simulated EnMAP, from HyMap, with the five classes that Potsdam has too, under Potsdam's codes."""
    with rasterio.open(path := BERLIN / "EnMAP_BerlinUrbanGradient.bsq") as scene:
        grid = hsitools.Grid(*scene.shape, scene.transform, scene.crs)
    labels = read_labels(BERLIN / "LandCov_BerlinUrbanGradient.shp", [grid], "Level_2")
    truth = np.zeros(grid.shape, np.uint8)
    truth[labels.rows, labels.columns] = [IN_POTSDAM.get(labels.legend.names[c], 0) for c in labels.classes]
    return hsitools.open_cube(path, scale=1e-4).compute(), truth


def fitted(method, cube, truth, seed=0):
    return hsitools.fit(method, cube, labels=truth, seed=seed, validate=False, level=False, progress=False)


def accuracy(model, cube, truth, **options):
    """Unclassified counts as wrong."""
    return 100 * (model.predict(cube, **options).values == truth)[truth > 0].mean()


def compare(title, source, target, seeds=SEEDS, adapted=True):
    """The methods with every pixel classified; then `svm` with its defaults, and adapted."""
    found = []
    for seed in seeds:
        forest, svm = (fitted(method, *source, seed) for method in ("forest", "svm"))
        undamped = replace(svm, stages=[stage for stage in svm.stages if stage.name != "baselines.damping"])
        cases = {"forest": forest, "undamped": undamped, "svm": svm}
        found.append(
            {key: accuracy(one, *target, classify_all=True, resample=True) for key, one in cases.items()}
        )
        if adapted:
            found[-1]["default"] = accuracy(svm, *target, resample=True)
            found[-1]["adapted"] = accuracy(svm, *target, adapt=True)
    print(f"{title}:", *(f"{key} {np.round([one[key] for one in found], 1)}" for key in found[0]), flush=True)


def dates():
    for source, target in (DATES, DATES[::-1]):
        compare(f"{source} to {target}", load(source), load(target))


def sensors():
    (cube, truth), (other, other_truth) = load("potsdam"), berlin()
    truth = np.where(np.isin(truth, list(IN_POTSDAM.values())), truth, 0)
    cube = cube[cube.notnull().any(("y", "x")).values]
    gaps = np.abs(cube.wavelength.values[:, None] - other.wavelength.values)
    potsdam, city = cube[gaps.min(1) < 4], other[gaps.min(0) < 4]
    compare("Potsdam to Berlin", (potsdam, truth), (other, other_truth))
    compare("Berlin to Potsdam", (city, other_truth), (cube, truth))


def shifted():
    """A made-up sensor, whose bands lie 0.4 of a band off and are blurred. A tenth of the truth trains."""
    for name in ("indian-pines", "salinas-a", "houston", "muufl", "neon-trees", "jasper-ridge"):
        cube, truth = load(name)
        train, test = scenes.split(truth, "10%", 0)
        values = gaussian_filter1d(shift(cube.values, (0.4, 0, 0), order=1, mode="nearest"), 0.7, axis=0)
        compare(f"{name}, shifted", (cube, truth * train), (cube.copy(data=values), truth * test), [0], False)


def parts():
    for name in (*DATES, "jasper-ridge", "muufl"):
        cube, truth = load(name)
        model, (height, width) = fitted("svm", cube, truth), truth.shape
        windows = {
            "whole": np.s_[:, :],
            "north": np.s_[: height // 2, :],
            "south": np.s_[height // 2 :, :],
            "west": np.s_[:, : width // 2],
            "east": np.s_[:, width // 2 :],
        }
        for part, (rows, columns) in windows.items():
            same = cube[:, rows, columns] * 1
            hazy = 1.2 * same + 0.1 * float(cube.mean())
            found = [
                np.round(
                    [accuracy(model, one, truth[rows, columns], adapt=adapt) for adapt in (False, True)], 1
                )
                for one in (same, hazy)
            ]
            print(f"{name}, {part}: {found[0]}; brighter and hazy: {found[1]}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    tables = {table.__name__: table for table in (dates, sensors, shifted, parts)}
    for name in sys.argv[1:] or tables:
        tables[name]()
