"""PRISMA L2D: two cubes, (row, band, column), whose bands descend and include unused ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from hsitools import Grid, HsiError, Scene, Window
from hsitools.io.readers import File, hdf5_scene, in_nanometres, per_band
from hsitools_sensors.scalars import number

FIELDS = "HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields"
DETECTORS = ("Vnir", "Swir")
PIXEL = 30.0


@dataclass(frozen=True)
class Joined:
    """The bands of both detectors, in the order `bands`."""

    reads: tuple[Callable[[Window], np.ndarray], ...]
    bands: np.ndarray

    def __call__(self, window: Window) -> np.ndarray:
        planes = [plane for read in self.reads for plane in read(window).transpose(2, 0, 1)]
        return np.stack([planes[band] for band in self.bands]).transpose(1, 2, 0)


def open_prisma(file: File, root: Any, variable: str | None) -> Scene | None:
    swaths = [name for name in root.get("HDFEOS/SWATHS", ()) if name.startswith("PRS_")]
    if variable or not swaths:
        return None
    if FIELDS not in root:
        level = swaths[0].split("_")[1]
        raise HsiError(f"{file.name} is a PRISMA {level} product, which has no map grid. Use level L2D.")
    attributes = root.attrs
    cubes = [hdf5_scene(file, root[f"{FIELDS}/{name.upper()}_Cube"], "ybx") for name in DETECTORS]

    def joined(key: str) -> np.ndarray:
        lists = {key.format(name): cube.bands for name, cube in zip(DETECTORS, cubes, strict=True)}
        for name, length in lists.items():
            per_band(attributes[name], length, name, file.name)
        return np.hstack([attributes[name] for name in lists]).astype(float)

    def repeated(key: str) -> np.ndarray:
        return np.repeat(
            [number(attributes[key.format(name)]) for name in DETECTORS], [c.bands for c in cubes]
        )

    centres = joined("List_Cw_{}")
    bands = np.argsort(centres, kind="stable")[np.count_nonzero(centres <= 0) :]
    wavelengths, fwhm = in_nanometres(centres[bands], joined("List_Fwhm_{}")[bands])
    low, high = repeated("L2Scale{}Min")[bands], repeated("L2Scale{}Max")[bands]
    # The corners are the centres of pixels.
    west = min(number(attributes[f"Product_{corner}corner_easting"]) for corner in ("UL", "LL")) - PIXEL / 2
    north = max(number(attributes[f"Product_{corner}corner_northing"]) for corner in ("UL", "UR")) + PIXEL / 2
    crs = CRS.from_epsg(int(number(attributes["Epsg_Code"])))
    return replace(
        cubes[0],
        grid=Grid(*cubes[0].grid.shape, Affine(PIXEL, 0, west, 0, -PIXEL, north), crs),
        bands=len(bands),
        read=Joined(tuple(cube.read for cube in cubes), bands),
        layout="PRISMA L2D",
        wavelengths=wavelengths,
        fwhm=fwhm,
        nodata=0,
        scale=(high - low) / 65535,
        offset=low,
        identity=cubes[0].identity and f"{cubes[0].identity}-both",
    )
