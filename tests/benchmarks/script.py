"""The peer: what users write today. Usage: script.py SCENE OUTPUT [CLUSTERS]

rasterio reads block by block to draw 50,000 pixels, scikit-learn's KMeans fits them, and a second pass
predicts and writes each block.
"""

import sys

import numpy as np
import rasterio
from sklearn.cluster import KMeans

scene, output, clusters = [*sys.argv[1:], 16][:3]
random = np.random.default_rng(0)

with rasterio.open(scene) as source:
    windows = [window for _, window in source.block_windows(1)]

    def read(window):
        pixels = source.read(window=window).reshape(source.count, -1).T
        return pixels, pixels[:, 0] != source.nodata

    drawn = []
    for window in windows:
        pixels, valid = read(window)
        share = -(-50_000 * len(pixels) // (source.width * source.height))
        drawn.append(pixels[random.permutation(np.flatnonzero(valid))[:share]])
    model = KMeans(int(clusters), random_state=0).fit(np.concatenate(drawn).astype(np.float32))

    profile = source.profile | {
        "driver": "GTiff",
        "count": 1,
        "interleave": "band",
        "dtype": "uint8",
        "nodata": 0,
        "compress": "deflate",
    }
    with rasterio.open(output, "w", **profile) as target:
        for window in windows:
            pixels, valid = read(window)
            labels = (model.predict(pixels.astype(np.float32)) + 1) * valid
            target.write(labels.astype(np.uint8).reshape(window.height, window.width), 1, window=window)
