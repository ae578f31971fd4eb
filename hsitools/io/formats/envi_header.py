"""ENVI headers: their keys, their bands and their place on Earth.

GDAL's parser loses long lines and is misled by comments, and Spectral Python's decodes by the locale and
rejects a byte order mark. The grammar is one regular expression. GDAL still names the CRS.
"""

import logging
import re
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.io import MemoryFile

from hsitools.errors import HsiError
from hsitools.io import virtual
from hsitools.io.bands import calibration, in_nanometres, per_band, wavelengths_in_names
from hsitools.io.source import File

LARGEST_HEADER = 16 << 20
LAYOUT = ("samples", "lines", "bands", "data type", "interleave", "byte order", "header offset")
_ENTRY = re.compile(r"^([^=\n{}]++)=(?:\s*+\{((?:[^{}]++|\{[^{}]*+\})*+)\}|([^\n]*+))", re.MULTILINE)


def is_header(start: bytes) -> bool:
    return start.removeprefix(b"\xef\xbb\xbf").lstrip()[:4].upper() == b"ENVI"


def read_header(file: File) -> dict[str, str]:
    if file.size > LARGEST_HEADER:
        raise HsiError(f"{file.name} is {file.size:,} bytes long, and an ENVI header may be 16 MB at most.")
    return parse_header(file.head(file.size).decode("utf-8-sig", errors="replace"), file.name)


def parse_header(text: str, name: str) -> dict[str, str]:
    """Each key, in lower case with single spaces, and its value without the braces."""
    lines = [line for line in text.splitlines() if not line.lstrip().startswith(";")]
    header: dict[str, str] = {}
    for written, braced, bare in _ENTRY.findall("\n".join(lines)):
        key, value = " ".join(written.lower().replace("_", " ").split()), (braced or bare).strip()
        if bare.lstrip().startswith("{") and key != "description":
            raise HsiError(f"In {name}, the list {key!r} has no closing brace. Is the header cut short?")
        if key in LAYOUT and value and header.get(key, value).lower() != value.lower():
            raise HsiError(f"In {name}, {key!r} is given twice, as {header[key]} and {value}. Remove one.")
        if value:
            header[key] = value
    return header


def items(value: str | None) -> list[str] | None:
    """The entries of a list, which some writers end with a comma."""
    return None if value is None else [item.strip() for item in value.strip("{}, \t\n").split(",")]


def number(header: Mapping[str, str], key: str, name: str) -> float | None:
    """A key's one number, before any comment on its line."""
    if key not in header:
        return None
    try:
        return float(header[key].partition(";")[0])
    except ValueError:
        raise HsiError(
            f"In {name}, {key!r} is {header[key][:40]!r}, which is no number. Correct it."
        ) from None


def band_fields(header: Mapping[str, str], bands: int, name: str) -> dict[str, Any]:
    """The fields of a Scene that a header's lists give."""

    def listed(key: str) -> np.ndarray | None:
        return per_band(items(header.get(key)), bands, key, name)

    try:
        widths = listed("fwhm")
    except HsiError as error:
        logging.getLogger("hsitools").warning(f"Band widths are left out. {error}")
        widths = None
    wavelengths, fwhm = in_nanometres(listed("wavelength"), widths, header.get("wavelength units"))
    names = items(header.get("band names")) or []
    if wavelengths is None and len(names) == bands:
        wavelengths = wavelengths_in_names(names)
    gain, offset = listed("data reflectance gain values"), listed("data reflectance offset values")
    if gain is None:
        gain, offset = listed("data gain values"), listed("data offset values")
    gain, offset = np.ones(bands) if gain is None else gain, np.zeros(bands) if offset is None else offset
    divisor = number(header, "reflectance scale factor", name) or 1
    # Gains of 0.0001 beside a factor of 10000 say one thing twice.
    divisor = 1 if np.allclose(gain * divisor, 1) else divisor
    good = listed("bbl")
    return {
        "wavelengths": wavelengths,
        "fwhm": fwhm,
        "flagged": None if good is None else good == 0,
        **calibration(gain / divisor, offset / divisor, bands),
    }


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
