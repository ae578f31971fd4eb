"""Clustering of Indian Pines with made-up stripes and water-vapour noise, as a Markdown table.

python tests/benchmarks/stripes_accuracy.py [METHOD ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import scenes
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import hsitools


def accuracy(method, path, truth, **options):
    labels = hsitools.fit(method, path, clusters=16, cache=False, **options).predict(path).values
    counts = contingency_matrix(truth[truth > 0], labels[truth > 0])
    return 100 * counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum()


def main(methods):
    (cube, profile), random = scenes.read(scenes.sample()), np.random.default_rng(0)
    truth = scenes.read(scenes.sample().with_name("truth.tif"))[0][0]
    vapour = np.isin(np.arange(200), [*range(101, 106), *range(142, 148)])[:, None, None]
    cases = {
        "none": cube,
        "a gain of ±3% in each column": cube * random.normal(1, 0.03, 145),
        "±3% in each column and band": cube * random.normal(1, 0.03, (200, 1, 145)),
        "an offset of ±100 in each row and band": cube + random.normal(0, 100, (200, 145, 1)),
        "+10% in one column of twelve": cube * (1 + 0.1 * (random.random(145) < 1 / 12)),
        "11 bands of loud noise": np.where(vapour, random.normal(3000, 5000, cube.shape), cube),
    }
    print("| Artefact | " + " | ".join(f"`{method}`, kept | removed" for method in methods) + " |")
    print("|---" * (1 + 2 * len(methods)) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, values) in enumerate(cases.items()):
            with rasterio.open(path := Path(folder, f"{number}.tif"), "w", **profile) as raster:
                raster.write(values.round().astype(np.int16))
            choices = ({"keep_stripes": True, "bands": "1-"}, {})
            found = [accuracy(method, path, truth, **options) for method in methods for options in choices]
            print(f"| {name} | " + " | ".join(f"{one:.1f}" for one in found) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["kmeans", "autocluster"])
