"""The benchmarks' inputs. Each is made once, in HSITOOLS_BENCHMARK_DIR, from the sample scene."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from functools import wraps
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine

import hsitools

FOLDER = Path(os.environ.get("HSITOOLS_BENCHMARK_DIR", Path(tempfile.gettempdir()) / "hsitools-benchmarks"))
SIDES = {"tenth": 1296, "large": 4096}
TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256}


def made(name):
    """The decorated function writes the file `name`, formatted with its arguments, unless that was done."""

    def decorate(write):
        @wraps(write)
        def get(*arguments):
            path = FOLDER / name.format(*arguments)
            if not (done := path.with_name(path.name + ".done")).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                write(path, *arguments)
                done.touch()
            return path

        return get

    return decorate


def discard(path):
    for file in path.parent.glob(path.name + "*"):
        shutil.rmtree(file) if file.is_dir() else file.unlink()


@made("sample/scene.tif")
def sample(path):
    hsitools.write_sample(path.parent, overwrite=True)


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(), raster.profile


def pixels(cube, truth):
    """The stored values (n, band) and the labels (n) of the pixels that have every band that any has."""
    with rasterio.open(cube) as raster:
        values = np.ma.masked_invalid(raster.read(masked=True).reshape(raster.count, -1).T.astype(float))
    values = values[:, ~np.ma.getmaskarray(values).all(axis=0)]
    valid = ~np.ma.getmaskarray(values).any(axis=1)
    return values.data[valid], read(truth)[0].ravel()[valid]


def mirrored(rows, columns, seed, bands=slice(None), cube=[]):  # noqa: B006
    """Indian Pines (band, y, x) reflected out to these rows and columns, with noise of ±8 counts."""
    cube[:] = cube or [read(sample())[0]]
    rows, columns = (144 - np.abs(np.asarray(index) % 288 - 144) for index in (rows, columns))
    values = cube[0][bands][:, rows][:, :, columns].astype(np.int16)
    return values + np.random.default_rng(seed).integers(-8, 9, values.shape, np.int16)


def write_mirrored(path, height, width, bands=slice(None), origin=0, **creation):
    profile = {key: read(sample())[1][key] for key in ("crs", "transform")}
    wavelengths = hsitools.open_cube(sample()).wavelength.values[bands]
    with rasterio.open(
        path, "w", "GTiff", width, height, len(wavelengths), dtype="int16", **profile, **creation
    ) as out:
        for band, wavelength in enumerate(wavelengths, 1):
            out.update_tags(band, wavelength=wavelength, wavelength_units="Nanometers")
        for top in range(0, height, 256):
            rows = range(top, min(top + 256, height))
            values = mirrored(rows, range(origin, origin + width), top + origin, bands)
            out.write(values, window=((top, rows.stop), (0, width)))


@made("{}.tif")
def scene(path, size):
    """Uncompressed, pixel-interleaved, in 256-pixel tiles."""
    write_mirrored(path, SIDES[size], SIDES[size], **TILED, bigtiff="if_safer")


@made("{}-{}.img")
def layout(path, size, kind):
    """The same pixels as ENVI (bsq, bil, bip, swapped) or GeoTIFF (strips, planes)."""
    side = SIDES[size]
    if kind in ("strips", "planes"):
        creation = {} if kind == "strips" else {**TILED, "interleave": "band"}
        return write_mirrored(path, side, side, **creation, bigtiff="if_safer")
    order = {"bsq": (0, 1, 2), "bil": (1, 0, 2)}.get(kind, (1, 2, 0))
    stored = np.memmap(
        path, ">i2" if kind == "swapped" else "<i2", "w+", shape=np.take((200, side, side), order)
    )
    for top in range(0, side, 256):
        rows = range(top, min(top + 256, side))
        stored.transpose(np.argsort(order))[:, top : rows.stop] = mirrored(rows, range(side), top)
    interleave = kind.replace("swapped", "bip")
    return envi_header(path, side, side, 200, 2, interleave, f"byte order = {int(kind == 'swapped')}")


@made("{}-cube.{}")
def container(path, size, kind):
    """The same scene, uncompressed: NetCDF-4 (nc) or Zarr in 256-pixel chunks, or MATLAB 7.3 (mat)."""
    import h5netcdf
    import h5py
    import zarr

    side = SIDES[size]
    shape, chunks = (200, side, side), (200, 256, 256)
    with ExitStack() as files:
        if kind == "zarr":
            array = zarr.create_array(path, shape=shape, chunks=chunks, dtype="i2", compressors=None)
        elif kind == "nc":
            root = files.enter_context(h5netcdf.File(path, "w"))
            root.dimensions = dict(zip(("band", "y", "x"), shape, strict=True))
            array = root.create_variable("cube", ("band", "y", "x"), "i2", chunks=chunks)
        else:
            array = files.enter_context(h5py.File(path, "w", userblock_size=512)).create_dataset(
                "cube", shape, "i2"
            )
        for start in range(0, side, 256):
            part = range(start, min(start + 256, side))
            if kind == "mat":
                array[:, start : part.stop] = mirrored(range(side), part, start).transpose(0, 2, 1)
            else:
                array[:, start : part.stop] = mirrored(part, range(side), start)
    if kind == "mat":
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")


def envi_header(path, height, width, bands, data_type, interleave, more):
    keys = f"samples = {width}\nlines = {height}\nbands = {bands}\n"
    keys += f"data type = {data_type}\ninterleave = {interleave}"
    Path(f"{path}.hdr").write_text(f"ENVI\n{keys}\n{more}\n")


@made("flight-line.bil")
def flight_line(path, height=20_000, width=600):
    """425 bands of float32, on a rotated grid, with a slanting nodata border."""
    with path.open("wb") as file:
        for top in range(0, height, 100):
            rows = np.arange(top, top + 100)
            values = (
                mirrored(rows, range(width), top, np.arange(425) * 200 // 425).astype(np.float32) / 10_000
            )
            across = np.arange(width) - rows[:, None] * 120 // height
            values[:, (across < 0) | (across >= width - 120)] = -9999
            file.write(values.transpose(1, 0, 2).tobytes())
    grid = "map info = {UTM, 1, 1, 500000, 4480000, 5, 5, 16, North, WGS-84, units=Meters, rotation=25}"
    envi_header(path, height, width, 425, 4, "bil", f"byte order = 0\ndata ignore value = -9999\n{grid}")


@made("zstd-cog.tif")
def zstd_cog(path):
    write_mirrored(draft := path.with_name("draft.tif"), 2048, 2048, **TILED)
    rasterio.shutil.copy(draft, path, driver="COG", compress="zstd", level=1, overviews="none", bigtiff="yes")
    draft.unlink()


@made("eight-bands.tif")
def eight_bands(path):
    write_mirrored(path, 8192, 8192, [5, 15, 25, 33, 45, 70, 120, 170], **TILED)


@made("small/scene199.tif")
def small_scenes(path):
    for number in range(200):
        write_mirrored(path.with_name(f"scene{number:03}.tif"), 128, 128, origin=37 * number)


@made("links/line49.tif")
def links(path):
    for number in range(50):
        (link := path.with_name(f"line{number:02}.tif")).unlink(missing_ok=True)
        link.hardlink_to(scene("tenth"))


@made("ten-large.vrt")
def ten_large(path):
    """The large scene ten times, one below the other: 67 GB."""
    whole = 'xSize="4096" ySize="4096"'
    bands = "".join(
        f'<VRTRasterBand dataType="Int16" band="{band}">'
        + "".join(
            f"<SimpleSource><SourceFilename>{scene('large')}</SourceFilename><SourceBand>{band}</SourceBand>"
            f'<SrcRect xOff="0" yOff="0" {whole}/>'
            f'<DstRect xOff="0" yOff="{4096 * copy}" {whole}/></SimpleSource>'
            for copy in range(10)
        )
        + "</VRTRasterBand>"
        for band in range(1, 201)
    )
    path.write_text(f'<VRTDataset rasterXSize="4096" rasterYSize="40960">{bands}</VRTDataset>')


@made("random-vgg.safetensors")
def random_vgg(path):
    """He-scaled weights in VGG-16's shapes: as slow as the real ones, for a machine that lacks those."""
    import torch
    from safetensors.torch import save_file

    from hsitools_fcn8s_ssae.weights import shapes

    torch.manual_seed(0)
    weights = {key: torch.randn(shape) for key, shape in shapes(voc=False).items()}
    save_file(
        {key: w * (2 / w[0].numel()) ** 0.5 if w.ndim > 1 else w / 10 for key, w in weights.items()}, path
    )


def split(truth, kind, seed):
    """Training and test masks: a "10%" or "10 per class" random draw, or each class's western "halves"."""
    from scipy.ndimage import maximum_filter

    random, train = np.random.default_rng(seed), np.zeros(truth.shape, bool)
    for value in np.unique(truth[truth > 0]):
        columns, rows = np.nonzero(value == truth.T)
        count = {"10%": -(-len(rows) // 10), "10 per class": 10, "halves": len(rows) // 2}[kind]
        chosen = np.arange(count) if kind == "halves" else random.permutation(len(rows))[:count]
        train[rows[chosen], columns[chosen]] = True
    return train, (truth > 0) & ~(maximum_filter(train, 9) if kind == "halves" else train)


def write_like(path, values, profile):
    with rasterio.open(path, "w", **profile) as raster:
        raster.write(values, 1)
    return path


@made("tenth-of-truth-{}.tif")
def ten_percent(path, part):
    """The "train" or "test" pixels of the 10% split. They lie in the upper-left corner of every scene."""
    (truth,), profile = read(sample().with_name("truth.tif"))
    write_like(path, truth * split(truth, "10%", 0)[part == "test"], profile)


@made("{}-polygons.gpkg")
def polygons(path, count):
    """Squares of 3 × 3 pixels all over the large scene; for "train", one in each pixel of that split."""
    import pyogrio.raw
    import shapely

    (truth,), profile = read(sample().with_name("truth.tif"))
    if count == "train":
        rows, columns = np.nonzero(labels := read(ten_percent("train"))[0][0])
    else:
        index = 144 - np.abs(np.arange(4096) % 288 - 144)
        labels = truth[index][:, index]
        rows, columns = 4 * np.random.default_rng(0).permutation(np.argwhere(labels[::4, ::4]))[:count].T
    half = 8 if count == "train" else 29
    x, y = (profile["transform"] @ Affine.translation(0.5, 0.5)) @ (columns, rows)
    squares = shapely.to_wkb(shapely.box(x - half, y - half, x + half, y + half))
    classes = [labels[rows, columns].astype(np.int32)]
    pyogrio.raw.write(path, squares, classes, ["class"], geometry_type="Polygon", crs=profile["crs"].to_wkt())


@made("{}-spectra.csv")
def library(path, count):
    """Noisy pixels of the scenes, which are harder to tell apart than a laboratory's spectra."""
    pixels = mirrored(range(145), range(145), 1).reshape(200, -1).T
    spectra = np.random.default_rng(0).choice(pixels, count, replace=False)
    rows = [["name", *hsitools.open_cube(sample()).wavelength.values]]
    np.savetxt(path, rows + [[f"m{number}", *one] for number, one in enumerate(spectra)], "%s", ",")


@made("traits.csv")
def traits(path):
    """300 points in the upper-left corner, with a noisy number that is not linear in a few bands."""
    random, (cube, profile) = np.random.default_rng(0), read(sample())
    rows, columns = np.divmod(random.choice(145**2, 300, replace=False), 145)
    x, noise = cube[:, rows, columns].astype(float), random.normal(0, 0.02, 300)
    values = (x[45] - x[30]) / (x[45] + x[30]) + x[120] / 2000 + noise
    table = np.column_stack([*(profile["transform"] @ (columns + 0.5, rows + 0.5)), values])
    np.savetxt(path, table, "%.10g", ",", header="x,y,trait", comments="")
