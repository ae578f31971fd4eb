"""What users write today, with rasterio, scikit-learn, SciPy and Spectral Python.

python tests/benchmarks/peers.py NAME SCENE [ARGUMENT ...] writes peer.tif.
"""

import sys

import numpy as np
import rasterio


def blocks(source):
    """Each block's window, pixels (n, band), and which of them are valid."""
    for _, window in source.block_windows(1):
        pixels = source.read(window=window).reshape(source.count, -1).T
        yield window, pixels, pixels[:, 0] != source.nodata


def sample(source, count=50_000):
    random, drawn = np.random.default_rng(0), []
    for _, pixels, valid in blocks(source):
        share = -(-count * len(pixels) // (source.width * source.height))
        drawn.append(pixels[random.permutation(np.flatnonzero(valid))[:share]])
    return np.concatenate(drawn).astype(np.float32)


def output(source, dtype, count=1):
    form = {"driver": "GTiff", "count": count, "interleave": "band", "dtype": dtype, "compress": "deflate"}
    return rasterio.open("peer.tif", "w", **source.profile | form | {"nodata": None})


def by_block(source, predict, dtype, count=1):
    with output(source, dtype, count) as target:
        for window, pixels, valid in blocks(source):
            values = predict(pixels.astype(np.float32)).T * valid
            target.write(values.astype(dtype).reshape(count, window.height, window.width), window=window)


def in_memory(source, work):
    """`work` takes the cube (y, x, band), as Spectral Python does."""
    values = np.atleast_3d(work(source.read().transpose(1, 2, 0)))
    with output(source, "float32", values.shape[2]) as target:
        target.write(values.transpose(2, 0, 1).astype(np.float32))


def spectra(source, library):
    return np.loadtxt(library, np.float32, delimiter=",", skiprows=1, usecols=range(1, source.count + 1))


def kmeans(source, clusters=16):
    """The script: one pass draws 50,000 pixels, and a second predicts and writes each block."""
    from sklearn.cluster import KMeans

    model = KMeans(int(clusters), random_state=0).fit(sample(source))
    by_block(source, lambda pixels: model.predict(pixels) + 1, "uint8")


def forest(source, labels):
    from sklearn.ensemble import RandomForestClassifier

    with rasterio.open(labels) as raster:
        y = raster.read(1)
    x = source.read(window=((0, y.shape[0]), (0, y.shape[1])))[:, y > 0].T
    by_block(source, RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(x, y[y > 0]).predict, "uint8")


def plsr(source, points):
    from sklearn.cross_decomposition import PLSRegression
    from sklearn.model_selection import GridSearchCV

    table = np.loadtxt(points, delimiter=",", skiprows=1)
    x = np.array(list(source.sample(table[:, :2])), np.float32)
    model = GridSearchCV(PLSRegression(), {"n_components": range(2, 25)}).fit(x, table[:, 2])
    by_block(source, model.predict, "float32")


def pca(source):
    from sklearn.decomposition import PCA

    by_block(source, PCA(10).fit(sample(source)).transform, "float32", 10)


def angles(source, library):
    """A matrix product for a few thousand pixels at a time."""
    known = spectra(source, library)
    known /= np.linalg.norm(known, axis=1, keepdims=True)

    def nearest(pixels):
        parts = np.array_split(pixels, len(pixels) // 2048 + 1)
        return np.concatenate([(part @ known.T).argmax(1) + 1 for part in parts])

    by_block(source, nearest, "uint16")


def nnls(source, library):
    from scipy import optimize

    known = spectra(source, library).astype(float)
    heavy = 1000 * known.max()
    matrix = np.vstack([known.T, np.full(len(known), heavy)])

    def fractions(pixels):
        return np.array([optimize.nnls(matrix, np.append(pixel, heavy))[0] for pixel in pixels])

    by_block(source, fractions, "float32", len(known))


def ndvi(source, nir=47, red=27):
    with output(source, "float32") as target:
        for _, window in source.block_windows(1):
            a, b = source.read((nir, red), window=window).astype(np.float32)
            target.write((a - b) / (a + b), 1, window=window)


def rx(source):
    import spectral

    in_memory(source, spectral.rx)


def ace(source, library):
    import spectral

    in_memory(source, lambda cube: spectral.ace(cube, spectra(source, library)))


def mnf(source):
    import spectral

    def reduce(cube):
        noise = spectral.noise_from_diffs(cube)
        return spectral.mnf(spectral.calc_stats(cube), noise).reduce(cube, num=10)

    in_memory(source, reduce)


if __name__ == "__main__":
    name, scene, *arguments = sys.argv[1:]
    with rasterio.open(scene) as opened:
        globals()[name](opened, *arguments)
