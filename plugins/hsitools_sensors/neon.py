"""NEON AOP reflectance: /<SITE>/Reflectance/Reflectance_Data, (y, x, band)."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from rasterio.crs import CRS

from hsitools import Grid, HsiError, Scene
from hsitools.io.readers import File, calibration, envi_georeferencing, hdf5_scene, in_nanometres
from hsitools_sensors.scalars import is_named, number, text


def open_neon(file: File, root: Any, variable: str | None) -> Scene | None:
    paths = [f"{site}/Reflectance/Reflectance_Data" for site in root]
    cubes = [root[path] for path in paths if path in root and is_named(variable, root[path])]
    if not cubes:
        return None
    if len(cubes) > 1:
        raise HsiError(f"{file.name} holds {', '.join(c.name for c in cubes)}. Choose one with --variable.")
    cube, metadata = cubes[0], cubes[0].parent["Metadata"]
    scene = hdf5_scene(file, cube, "yxb")
    spectral, system = metadata["Spectral_Data"], metadata["Coordinate_System"]
    wavelengths, fwhm = in_nanometres(
        spectral["Wavelength"][()], spectral["FWHM"][()] if "FWHM" in spectral else None
    )
    # This is ENVI's `map info`, with the rotation as a bare number at its end.
    map_info = re.sub(r"(units=\w+\s*,)\s*(?=[-\d])", r"\1 rotation=", text(system["Map_Info"][()]))
    transform, _ = envi_georeferencing({"map info": map_info}, file.name)
    divisor = number(cube.attrs.get("Scale_Factor", 1))
    return replace(
        scene,
        grid=Grid(*scene.grid.shape, transform, CRS.from_epsg(int(number(system["EPSG Code"][()])))),
        layout="NEON AOP reflectance",
        wavelengths=wavelengths,
        fwhm=fwhm,
        flagged=_water_bands(cube.parent.attrs, wavelengths),
        nodata=number(cube.attrs.get("Data_Ignore_Value", -9999)),
        **calibration(1 / (divisor or 1), 0, scene.bands),
    )


def _water_bands(attributes: Any, wavelengths: np.ndarray | None) -> np.ndarray | None:
    """The product marks its water-vapour bands by two ranges of nanometres."""
    ranges = [attributes[key] for key in attributes if re.fullmatch(r"Band_Window_\d_Nanometers", key)]
    if wavelengths is None or not ranges:
        return None
    return np.any([(wavelengths >= low) & (wavelengths <= high) for low, high in ranges], axis=0)
