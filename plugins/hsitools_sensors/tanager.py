"""Planet Tanager ortho products: an HDF-EOS grid, (band, y, x)."""

import re
from dataclasses import replace
from typing import Any

from affine import Affine
from rasterio.crs import CRS

from hsitools import Grid, HsiError, Scene
from hsitools.io.readers import File, hdf5_scene, in_nanometres
from hsitools_sensors.scalars import is_named, number, text

CUBES = ("surface_reflectance", "toa_radiance")


def open_tanager(file: File, root: Any, variable: str | None) -> Scene | None:
    if any(f"HDFEOS/SWATHS/HYP/Data Fields/{name}" in root for name in CUBES) and not variable:
        raise HsiError(
            f"{file.name} is a basic Tanager product, which has no map grid. Use the ortho product."
        )
    fields = root.get("HDFEOS/GRIDS/HYP/Data Fields", {})
    cube = next((fields[name] for name in CUBES if name in fields and is_named(variable, fields[name])), None)
    if cube is None:
        return None
    scene = hdf5_scene(file, cube, "byx")
    height, width = scene.grid.shape
    structure = text(root["HDFEOS INFORMATION/StructMetadata.0"][()])

    def corner(key: str) -> list[float]:
        match = re.search(rf"{key}\s*=\s*\(([^,)]+),([^,)]+)\)", structure)
        if not match:
            raise HsiError(f"{file.name} states no {key}, so it cannot be placed. Download it again.")
        return [float(match[1]), float(match[2])]

    (west, north), (east, south) = corner("UpperLeftPointMtrs"), corner("LowerRightMtrs")
    transform = Affine((east - west) / width, 0, west, 0, (south - north) / height, north)
    crs = CRS.from_epsg(int(number(root["HDFEOS/GRIDS/HYP"].attrs["epsg_code"])))
    wavelengths, fwhm = in_nanometres(cube.attrs["wavelengths"], cube.attrs.get("fwhm"))
    return replace(
        scene,
        grid=Grid(height, width, transform, crs),
        layout=f"Tanager {cube.name.rpartition('/')[2].replace('_', ' ')}",
        wavelengths=wavelengths,
        fwhm=fwhm,
        flagged=cube.attrs["good_wavelengths"] == 0 if "good_wavelengths" in cube.attrs else None,
        nodata=number(cube.attrs.get("_FillValue", -9999)),
    )
