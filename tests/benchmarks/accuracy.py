"""The tables of the accuracy page, from `hsitools.benchmark`.

    python tests/benchmarks/accuracy.py [--seeds N] [--scene NAME]... [--split SPLIT]... [METHOD ...]

A METHOD may have options, as in "svm --spatial". `k-means` and `mixture` are scikit-learn's.
Indian Pines is always there. HSITOOLS_TEST_DATA may name a folder with more: scenes/NAME/{cube,truth}.tif.
"""

import argparse
import logging
import os
from pathlib import Path

import numpy as np
import scenes
import torch
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

import hsitools
from hsitools.cli.benchmark import method_of

USUAL = ["autocluster", "k-means", "mixture"]


class Predicted(hsitools.Stage):
    """The clusters of the scikit-learn model that was fitted last."""

    model = None

    def forward(self, x, valid):
        found = self.model.predict(x.flatten(0, -2).double().numpy())
        return torch.eye(self.clusters)[found].unflatten(0, x.shape[:-1])


def peer(name, model):
    def fit(data, options):
        sample = data.sample(50_000).cpu().double().numpy()
        Predicted.model = model(data.clusters, data.seed, data.channels).fit(sample)
        return [Predicted(clusters=data.clusters)]

    return hsitools.Method(name, "A peer.", "cluster", fit), {"device": "cpu"}


def mixture(k, seed, bands):
    return make_pipeline(PCA(min(10, bands), random_state=seed), GaussianMixture(k, random_state=seed))


PEERS = {
    "k-means": peer("k-means", lambda k, seed, bands: KMeans(k, random_state=seed)),
    "mixture": peer("mixture", mixture),
}


def real_scenes():
    found = {"indian-pines": (scenes.sample(), scenes.sample().with_name("truth.tif"))}
    folder = Path(os.environ.get("HSITOOLS_TEST_DATA", "absent"))
    for cube in sorted(folder.glob("scenes/*/cube.tif")):
        found[cube.parent.name] = cube, cube.with_name("truth.tif")
    if (berlin := folder / "files/enmap-berlin").is_dir():
        found["berlin"] = berlin / "EnMAP_BerlinUrbanGradient.bsq", berlin / "landcover_polygon_30m.tif"
    return found


def line(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=USUAL)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--scene", action="append")
    parser.add_argument("--split", action="append")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    methods = {text: PEERS.get(text) or method_of(text) for text in arguments.methods}

    means = []
    for name, files in real_scenes().items():
        if arguments.scene and name not in arguments.scene:
            continue
        rows = hsitools.benchmark(*files, methods, splits=arguments.split, seeds=arguments.seeds).rows
        if not means:
            line("OA", *(f"{row.method}, {row.split}" for row in rows))
            line(*["---"] * (len(rows) + 1))
        figures = [[100 * value for value in row.measure("oa") if value is not None] for row in rows]
        line(
            name,
            *(
                " ± ".join(f"{x:.1f}" for x in own) or row.error
                for own, row in zip(figures, rows, strict=True)
            ),
        )
        means.append([own[0] if own else np.nan for own in figures])
    line("mean", *(f"{mean:.1f}" for mean in np.mean(means, axis=0)))


if __name__ == "__main__":
    main()
