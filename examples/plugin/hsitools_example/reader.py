"""Reads `NAME.cube.npz`: the arrays `values` (y, x, band) and `wavelengths` in nanometres."""

import numpy as np
import xarray as xr

from hsitools import HsiError


def read_cube(path: str) -> xr.DataArray:
    with np.load(path) as arrays:
        if not {"values", "wavelengths"} <= set(arrays):
            raise HsiError(f"{path} holds {', '.join(arrays)}. Save the arrays `values` and `wavelengths`.")
        return xr.DataArray(
            arrays["values"], {"wavelength": ("band", arrays["wavelengths"])}, ("y", "x", "band")
        )
