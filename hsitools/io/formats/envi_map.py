"""Where an ENVI header places its image on Earth. GDAL names the CRS."""

import re
import uuid
from collections.abc import Mapping

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.io import MemoryFile

from hsitools.errors import HsiError
from hsitools.io import virtual
from hsitools.io.formats.envi_header import items


def georeferencing(header: Mapping[str, str], name: str) -> tuple[Affine | None, CRS | None]:
    """The transform and CRS that `map info`, `projection info` and `coordinate system string` give.

    `map info` ties a reference pixel, counted from (1, 1) at the outer corner, to a place, and turns the
    image anticlockwise about it.
    """
    fields = items(header.get("map info"))
    if not fields:
        return None, None
    turn = re.search(r"rotation\s*=?\s*([^,\s}]+)", header["map info"], re.IGNORECASE)
    try:
        column, row, east, north, width, height = map(float, fields[1:7])
        angle = float(turn[1]) if turn else 0.0
        if not (np.isfinite([column, row, east, north, width, height, angle]).all() and width and height):
            raise ValueError
    except ValueError:
        raise HsiError(
            f"In {name}, 'map info' is {header['map info'][:100]!r}. "
            "It needs a projection, a reference pixel, its easting and northing, and two pixel sizes."
        ) from None
    rest = [
        re.sub(r"(?i)^units[\s=]+", "units=", field)
        for field in fields[7:]
        if "rotation" not in field.lower()
    ]
    if fields[0].upper() == "UTM" and len(rest) > 1:
        rest[1] = _hemisphere(rest[1], north)
    upright = ", ".join([fields[0], "1", "1", *fields[3:7], *rest])
    placed, crs = _through_gdal({**header, "map info": upright})
    if turn and turn[1] == "180":
        # This is how GDAL writes a grid whose rows run from south to north.
        placed, angle = placed @ Affine.scale(1, -1), 0
    transform = (
        Affine.translation(placed.c, placed.f)
        @ Affine.rotation(angle)
        @ Affine.scale(placed.a, placed.e)
        @ Affine.translation(1 - column, 1 - row)
    )
    return transform, crs if crs and (crs.is_projected or crs.is_geographic) else None


def _hemisphere(word: str, northing: float) -> str:
    """Some writers give the UTM latitude band. Band S lies in the north, between 32° and 40°."""
    word = word.upper()
    if word == "S":
        return "North" if 3.54e6 < northing < 4.44e6 else "South"
    return "South" if word == "SOUTH" or (len(word) == 1 and word < "N") else "North"


def _through_gdal(header: Mapping[str, str]) -> tuple[Affine, CRS | None]:
    """What GDAL makes of these keys in a tidy one-pixel file. It knows ENVI's datums, zones and units."""
    text = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 1\n"
    for key in ("map info", "projection info", "coordinate system string"):
        if key in header:
            text += f"{key} = {{{' '.join(header[key].split())}}}\n"
    folder = uuid.uuid4().hex
    with (
        virtual.environment(virtual.FIXED),
        MemoryFile(text.encode(), dirname=folder, filename="pixel.hdr"),
        MemoryFile(bytes(2), dirname=folder, filename="pixel.img") as data,
        data.open(driver="ENVI") as dataset,
    ):
        return dataset.transform, dataset.crs
