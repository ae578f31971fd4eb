"""How often the intervals of `evaluate --areas` hold the truth, as a Markdown table.

    python tests/benchmarks/assessment_accuracy.py [--samples N] [--per-class N] [SCENE ...]

Each map is that of `svm` from 15 pixels of each class, on the pixels whose truth is known. Every sample goes
through `points` and `evaluate`. HSITOOLS_TEST_DATA names a folder with scenes/NAME/{cube,truth}.tif.
"""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio

import hsitools

SCENES = ["jasper-ridge", "salinas-a", "muufl", "potsdam"]


def coverage(scene, folder, samples, per_class):
    with rasterio.open(scene / "truth.tif") as raster:
        truth = raster.read(1)
    classes, random = np.setdiff1d(truth, 0), np.random.default_rng(0)
    chosen = np.concatenate([random.choice(np.flatnonzero(truth == value), 15) for value in classes])
    labels = np.zeros_like(truth)
    labels.flat[chosen] = truth.flat[chosen]
    model = hsitools.fit("svm", scene / "cube.tif", labels=labels, validate=False, progress=False)
    mapped = model.predict(scene / "cube.tif", classify_all=True).values * (truth > 0)
    truth = truth * (mapped > 0)

    right = np.array([np.sum((truth == value) & (mapped == value)) for value in classes])
    true, given = (np.array([np.sum(side == value) for value in classes]) for side in (truth, mapped))
    wanted = np.concatenate([[right.sum() / true.sum()], true, right / given, right / true])
    covered, plain = [], []
    for seed in range(samples):
        hsitools.points(mapped, folder / f"{scene.name}{seed}.gpkg", per_class=per_class, seed=seed)
        frame = gpd.read_file(folder / f"{scene.name}{seed}.gpkg")
        frame["reference"] = truth[(-frame.geometry.y).astype(int), frame.geometry.x.astype(int)]
        result = hsitools.evaluate(mapped, frame, areas=True)
        found = [getattr(one, kind) for kind in ("area", "users", "producers") for one in result.classes]
        value, error, low, high = np.array([result.overall, *found]).T
        covered.append((low - 1e-9 <= wanted) & (wanted <= high + 1e-9))
        plain.append(np.abs(value - wanted) <= 1.96 * error + 1e-9)
    (overall, *rest), plain = np.mean(covered, axis=0), np.mean(plain, axis=0)[1 : 1 + len(classes)]
    areas, users, producers = np.reshape(rest, (3, -1))
    shares = wanted[0], areas.mean(), areas.min(), plain.mean(), overall, users.mean(), producers.mean()
    return [scene.name, str(len(classes)), str(len(frame)), *(f"{share:.1%}" for share in shares)]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("scenes", nargs="*", default=SCENES)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--per-class", type=int)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        "| Scene | Classes | Points | Map's OA | Areas | Worst class | ±1.96 SE | OA | User's | Producer's |"
    )
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.scenes:
            scene = Path(os.environ["HSITOOLS_TEST_DATA"], "scenes", name)
            cells = coverage(scene, Path(folder), arguments.samples, arguments.per_class)
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
