"""Real data to try things on: the Indian Pines scene, its truth, and training polygons."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely
from affine import Affine
from rasterio.crs import CRS
from scipy import ndimage

from hsitools.errors import HsiError
from hsitools.fitting.distances import BUFFER
from hsitools.grid import Grid
from hsitools.io.files.atomic import check_output, replacing
from hsitools.io.files.vector_files import journals
from hsitools.io.labels.reproject import through
from hsitools.io.rasters.write import map_files, write_labels
from hsitools.legend import Legend
from hsitools.paths import local_path

CLASSES = (
    *("Alfalfa", "Corn-notill", "Corn-mintill", "Corn", "Grass-pasture", "Grass-trees"),
    *("Grass-pasture-mowed", "Hay-windrowed", "Oats", "Soybean-notill", "Soybean-mintill"),
    *("Soybean-clean", "Wheat", "Woods", "Buildings-Grass-Trees-Drives", "Stone-Steel-Towers"),
)
TRANSFORM = Affine(20, 0, 499_000, 0, -20, 4_482_000)
GRID = Grid(145, 145, TRANSFORM, CRS.from_epsg(32616))
MARK = "HSITOOLS_SAMPLE"
TAGS = {
    MARK: "AVIRIS Indian Pines, 12 June 1992",
    "CREDIT": "Baumgardner, Biehl and Landgrebe, Purdue University, doi:10.4231/R7RX991C, CC BY 3.0",
    "GEOREFERENCING": "Nominal: this copy of the data has none, so it was given a 20 m grid in UTM zone 16N",
}


def write_sample(folder: str | PathLike = ".", *, overwrite: bool = False) -> dict[Path, bool]:
    """Write `scene.tif`, `truth.tif` and `training.gpkg` into a folder.

    Sample files that are there already are kept, with any edits. Another file under one of these names is
    an error, and then nothing is written. `overwrite` replaces both kinds.

    Returns:
        Each of the three paths, and whether it was written now.
    """
    paths = scene, truth, training = [
        local_path(folder) / name for name in ("scene.tif", "truth.tif", "training.gpkg")
    ]
    wanted = {path: overwrite or not path.exists() for path in paths}
    for path in paths:
        if wanted[path]:
            check_output(path, overwrite)
        elif not is_sample(path):
            raise HsiError(f"{path} exists and is not the sample. Name another folder, or pass --overwrite.")
    if not any(wanted.values()):
        return wanted

    cube, codes, wavelengths = load_indian_pines()
    if wanted[scene]:
        write_scene(scene, cube, wavelengths)
    if wanted[truth]:
        legend = Legend.build(range(1, len(CLASSES) + 1), CLASSES)
        write_labels(truth, GRID, [(GRID.whole, codes)], legend, TAGS)
    if wanted[training]:
        write_training(training, codes)
    return wanted


def is_sample(path: Path) -> bool:
    try:
        if path.suffix == ".gpkg":
            return MARK in (pyogrio.read_info(path, layer=0)["layer_metadata"] or {})
        with rasterio.open(path) as dataset:
            return MARK in dataset.tags()
    except (OSError, pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        return False


def load_indian_pines() -> tuple[np.ndarray, np.ndarray, list[float]]:
    """The cube (y, x, band), the class codes (y, x), and the wavelengths in nanometres."""
    try:
        from tensorly import datasets, to_numpy
    except ImportError as error:
        raise HsiError("The sample scene comes with tensorly. Install it: pip install tensorly") from error
    data = datasets.load_indian_pines()
    codes, wavelengths = data.ticks
    return to_numpy(data.tensor).astype(np.int16), codes.astype(np.uint8), wavelengths


def write_scene(path: Path, cube: np.ndarray, wavelengths: list[float]) -> None:
    height, width, bands = cube.shape
    with (
        replacing(path, map_files(path)[1:]) as temporary,
        rasterio.open(
            temporary, "w", "GTiff", width, height, bands, GRID.crs, TRANSFORM, cube.dtype
        ) as scene,
    ):
        scene.update_tags(**TAGS)
        for band, wavelength in enumerate(wavelengths, 1):
            scene.update_tags(band, wavelength=wavelength, wavelength_units="Nanometers")
            scene.set_band_description(band, f"{wavelength} nm")
        scene.write(cube.transpose(2, 0, 1))


def write_training(path: Path, codes: np.ndarray) -> None:
    names, polygons = [], []
    for code, name in enumerate(CLASSES, 1):
        corners, side = spread_squares(codes == code)
        edges = np.array([0, side])
        for top, left in corners:
            names.append(name)
            (west, east), (north, south) = through(TRANSFORM, left + edges, top + edges)
            polygons.append(shapely.box(west, south, east, north))
    with replacing(path, journals(path)) as temporary:
        pyogrio.raw.write(
            str(temporary),
            shapely.to_wkb(polygons),
            [np.array(names, dtype=object)],
            ["class"],
            layer="training",
            driver="GPKG",
            geometry_type="Polygon",
            crs=str(GRID.crs),
            layer_metadata=TAGS,
            # Older GDAL and QGIS warn about the newest version.
            dataset_options={"VERSION": "1.2"},
        )


def spread_squares(inside: np.ndarray) -> tuple[list[np.ndarray], int]:
    """Up to nine squares within a class, each as far as can be from those before it: corners and side.

    They cover part of the class, and lie more than validation's buffer apart.
    """
    count = int(np.clip(inside.sum() // 80, 3, 9))
    side = int(np.clip(np.sqrt(inside.sum() / (3 * count)), 2, 6))
    # The edge of a field holds mixed pixels: stay off it, unless the field is too small for that.
    interior = ndimage.binary_erosion(inside) if side > 3 else inside
    places = np.argwhere(np.lib.stride_tricks.sliding_window_view(interior, (side, side)).all((2, 3)))
    corners: list[np.ndarray] = []
    distance = np.full(len(places), np.inf)
    while len(corners) < count and distance.max() >= side + BUFFER:
        corners.append(places[distance.argmax()])
        distance = np.minimum(distance, np.abs(places - corners[-1]).max(1))
    return corners, side
