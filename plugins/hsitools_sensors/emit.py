"""EMIT L2A reflectance and L1B radiance: a swath, placed on its map grid by a lookup table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from hsitools import Grid, HsiError, Scene, Window
from hsitools.io.readers import File, hdf5_scene, in_nanometres
from hsitools_sensors.scalars import number, text

Read = Callable[[Window], np.ndarray]
SIDE = 256


@dataclass(frozen=True)
class Ortho:
    """ortho[i, j] = swath[glt_y[i, j] − 1, glt_x[i, j] − 1], and `fill` where the table holds 0."""

    swath: Scene
    glt_y: Read
    glt_x: Read
    fill: float

    def __call__(self, window: Window) -> np.ndarray:
        rows, columns = (read(window)[..., 0].astype(np.int64) - 1 for read in (self.glt_y, self.glt_x))
        if rows.max() >= self.swath.grid.height or columns.max() >= self.swath.grid.width:
            raise HsiError(
                f"The lookup table of {self.swath.name} points outside its swath. "
                "Was the swath cropped without it? Use the whole product."
            )
        values = np.full((*window.shape, self.swath.bands), self.fill, self.swath.dtype)
        # The swath lies aslant, so a wide window's bounding box in it is large: go square by square.
        for square in Grid(*window.shape).tiles((SIDE, SIDE)):
            seen = (rows[square.slices] >= 0) & (columns[square.slices] >= 0)
            if seen.any():
                down, across = rows[square.slices][seen], columns[square.slices][seen]
                box = Window(int(down.min()), int(across.min()), int(down.max()) + 1, int(across.max()) + 1)
                values[square.slices][seen] = self.swath.read(box)[down - box.top, across - box.left]
        return values


def open_emit(file: File, root: Any, variable: str | None) -> Scene | None:
    if "location/glt_x" not in root or "sensor_band_parameters" not in root:
        return None
    cubes = [name for name, item in root.items() if getattr(item, "ndim", 0) == 3]
    name = (
        variable.strip("/")
        if variable
        else next((n for n in ("reflectance", "radiance") if n in cubes), None)
    )
    parameters = root["sensor_band_parameters"]
    if name is None or "wavelengths" not in parameters:
        kind = "mask" if "mask" in cubes else "ancillary"
        raise HsiError(
            f"{file.name} is an EMIT {kind} product ({', '.join(cubes)}), not a spectral cube. "
            "Give the reflectance (RFL) or radiance (RAD) file."
        )
    if name not in cubes:
        return None
    swath = hdf5_scene(file, root[name], "yxb", scattered=True)
    glt_y, glt_x = (hdf5_scene(file, root[f"location/glt_{axis}"], "byx", scattered=True) for axis in "yx")
    fill = number(root[name].attrs.get("_FillValue", -9999))
    widths = parameters["fwhm"][()] if "fwhm" in parameters else None
    wavelengths, fwhm = in_nanometres(parameters["wavelengths"][()], widths)
    transform = Affine.from_gdal(*map(float, root.attrs["geotransform"]))
    return replace(
        swath,
        grid=Grid(*glt_x.grid.shape, transform, CRS.from_user_input(text(root.attrs["spatial_ref"]))),
        read=Ortho(swath, glt_y.read, glt_x.read, fill),
        blocks=(SIDE, SIDE),
        layout=f"EMIT {name}, placed by its lookup table",
        wavelengths=wavelengths,
        fwhm=fwhm,
        flagged=parameters["good_wavelengths"][()] == 0 if "good_wavelengths" in parameters else None,
        nodata=fill,
    )
