"""How well a run's printed accuracy tells its map's, as Markdown tables.

    python tests/benchmarks/validation_accuracy.py [squares] [noise] [spatial] [--draw N]... [--scene NAME]...

squares  Four 4 × 4 squares of each class train. The printed OA against the map's on the other labels.
noise    The sample's polygons in a corner of a cube of noise, where kappa should be 0.
spatial  The OA of `svm` with and without --spatial, trained on the western half of each class.

Indian Pines always runs. HSITOOLS_TEST_DATA may name a folder with more: scenes/NAME/{cube,truth}.tif.
"""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import rasterio
import scenes
from numpy.lib.stride_tricks import sliding_window_view

import hsitools

SIDE, SQUARES = 4, 4


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def real_scenes(only):
    """The name, the cube's path and the truth of each."""
    cubes = sorted(Path(os.environ.get("HSITOOLS_TEST_DATA", "absent")).glob("scenes/*/cube.tif"))
    for name, cube in {"indian-pines": scenes.sample(), **{cube.parent.name: cube for cube in cubes}}.items():
        if not only or name in only:
            yield name, cube, scenes.read(cube.with_name("truth.tif"))[0][0]


def draw_squares(truth, draw):
    """The pixels of each class in its squares.

    In even draws a square lies around a random pixel of the class. In odd ones it lies wholly inside the
    class, or as nearly as can be, as a user would draw it.
    """
    random, train = np.random.default_rng(draw), np.zeros(truth.shape, bool)
    for value in np.repeat(np.unique(truth[truth > 0]), SQUARES):
        free = (truth == value) & ~train
        if free.any():
            filled = sliding_window_view(free, (SIDE, SIDE)).sum((2, 3))
            corners = np.argwhere(filled == filled.max()) if draw % 2 else (np.argwhere(free) - 1).clip(0)
            top, left = random.choice(corners)
            train[top : top + SIDE, left : left + SIDE] |= free[top : top + SIDE, left : left + SIDE]
    return train


def run(cube, labels, folder, **options):
    """The summary and the map."""
    settings = {"overwrite": True, "progress": False, "cache_dir": folder / "cache"}
    summary = hsitools.run("svm", cube, folder / "map.tif", labels=labels, **settings, **options)
    return summary, scenes.read(folder / "map.tif")[0][0]


def squares(folder, draws, only):
    header("Scene", "Printed OA", "The map's", "Mean error", "Covered", "Mean width")

    def summarise(name, runs):
        printed, low, high, real = 100 * np.array(runs).T
        figures = (printed, real, np.abs(printed - real))
        covered = f"{np.sum((low <= real) & (real <= high))} of {len(runs)}"
        row(name, *(f"{figure.mean():.1f}" for figure in figures), covered, f"{np.mean(high - low):.1f}")

    runs = {}
    for name, cube, truth in real_scenes(only):
        for draw in draws:
            train = draw_squares(truth, draw)
            for spatial in (False, True):
                summary, mapped = run(cube, truth * train, folder, spatial=spatial)
                found, real = summary["validation"], (mapped == truth)[(truth > 0) & ~train & (mapped > 0)]
                if found["oa"] is None:
                    row(name, f"no figure in draw {draw}", *[""] * 4)
                else:
                    runs[name, draw, spatial] = found["oa"], *found["oa_interval"], real.mean()
        summarise(name, [figures for key, figures in runs.items() if key[0] == name])
    for spatial, name in enumerate(["`svm`", "`svm --spatial`"]):
        summarise(name, [figures for key, figures in runs.items() if key[2] == spatial])
    summarise("All", list(runs.values()))


def noise(folder, draws, _):
    header("Kappa on noise", *(f"draw {draw}" for draw in draws))
    profile = {key: scenes.read(scenes.sample())[1][key] for key in ("crs", "transform")}
    for draw in draws:
        with rasterio.open(
            folder / f"{draw}.tif", "w", "GTiff", 768, 768, 30, dtype="int16", **profile
        ) as cube:
            cube.write(np.random.default_rng(draw).normal(3000, 300, (30, 768, 768)).astype("i2"))
    settings = {"labels": scenes.sample().with_name("training.gpkg"), "progress": False, "cache": False}
    variants = {"": {}, " --spatial": {"spatial": True}, " --spatial-radius 8": {"spatial_radius": 8}}
    for name, options in variants.items():
        models = (hsitools.fit("svm", folder / f"{draw}.tif", **settings, **options) for draw in draws)
        row(f"`svm{name}`", *(f"{model.account['validation']['kappa']:.3f}" for model in models))


def spatial(folder, _, only):
    header("Halves", "`svm`", "`svm --spatial`", "Context")
    for name, cube, truth in real_scenes(only):
        train, test = scenes.split(truth, "halves", 0)
        runs = [run(cube, truth * train, folder, spatial=on, validate=False) for on in (False, True)]
        (note,) = (note for note in runs[1][0]["notes"] if note.startswith("Spatial context"))
        figures = (f"{100 * (mapped == truth)[test].mean():.1f}" for _, mapped in runs)
        row(name, *figures, note.partition(": ")[2])


if __name__ == "__main__":
    tables = {"squares": squares, "noise": noise, "spatial": spatial}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--draw", type=int, action="append")
    parser.add_argument("--scene", action="append")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        for table in arguments.tables:
            tables[table](Path(temporary), arguments.draw or [30, 31, 32, 33], arguments.scene)
