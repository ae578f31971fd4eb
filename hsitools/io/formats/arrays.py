"""Files of bare arrays: which array to read, and which of its axes is the bands."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from math import prod
from typing import Any

import numpy as np

from hsitools.errors import HsiError, OptionError
from hsitools.grid import Grid
from hsitools.io.files.file import origin
from hsitools.io.formats.band_variables import band_series, in_natural_order, is_ancillary
from hsitools.io.formats.limits import check_size
from hsitools.io.formats.metadata import in_nanometres
from hsitools.io.formats.raw import RawArray, native
from hsitools.scene import Scene

HDF5 = b"\x89HDF\r\n\x1a\n"
Shapes = Mapping[str, tuple[int, ...]]
_WAVELENGTHS = re.compile(r"(.*[/_])?(wave_?lengths?|wave|wl|wvl|wv|lambdas?)(_\w+)?", re.IGNORECASE)
_DEGREES = re.compile("(.*/)?(lat|lon|latitude|longitude)", re.IGNORECASE)
_ABOUT_WAVELENGTHS = re.compile("good|bad|fwhm|width|unit|flag|mask|index|bounds|bnds|unc|err", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """What the caller wants from a file: a cube or one band, and any array and axes that the user named."""

    cube: bool
    array: str | None = None
    order: str | None = None

    @classmethod
    def parse(cls, variable: str | None, cube: bool) -> "Request":
        """From `NAME`, `NAME:y,x,band` or just `y,x,band`. `B2,B3` and `B*` name an array for each band."""
        array, _, axes = (variable or "").rpartition(":")
        if "," not in axes or not (array or re.search(r"(?i)\b(x|y|bands?)\b", axes)):
            return cls(cube, variable or None)
        order = "".join(
            {"band": "b", "bands": "b"}.get(word, word) for word in re.split(r"[,\s]+", axes.strip().lower())
        )
        if sorted(order) != ["b", "x", "y"]:
            raise OptionError(
                f"--variable cannot read the axes {axes!r}. List y, x and band in the array's order."
            )
        return cls(cube, array or None, order)

    def fits(self, shape: tuple[int, ...]) -> bool:
        long = sum(length > 1 for length in shape)
        return len(squeezed(shape)) == 3 and long != 2 if self.cube else len(shape) <= 3 and long == 2


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """`shape` without the leading axes of length 1, such as time, that make it longer than three."""
    return squeezed(shape[1:]) if len(shape) > 3 and shape[0] == 1 else shape


def choose_array(name: str, shapes: Shapes, request: Request) -> str:
    """The array that the user named, or else the only one that could be the cube (or the band)."""

    def listing(keys: Any) -> str:
        words = [f"{key} ({' × '.join(map(str, shapes[key])) or 1})" for key in keys]
        return ", ".join(words[:12]) + ", …" * (len(words) > 12) or "no arrays of numbers"

    wanted = "cube of three dimensions" if request.cube else "image of one band"
    if request.array:
        found = [key for key in shapes if key == request.array.strip("/")]
        found = found or [key for key in shapes if key.rpartition("/")[2] == request.array]
        if len(found) != 1:
            raise HsiError(f"{name} has no one array called {request.array!r}. It holds {listing(shapes)}.")
        if not request.fits(shapes[found[0]]) and len(squeezed(shapes[found[0]])) != (
            3 if request.cube else 2
        ):
            raise HsiError(f"In {name}, {listing(found)} is no {wanted}. It holds {listing(shapes)}.")
        return found[0]
    candidates = [key for key in shapes if request.fits(shapes[key])]
    if request.cube and len(candidates) > 1:
        # A colour picture beside a cube is no rival to it.
        candidates = [key for key in candidates if min(squeezed(shapes[key])) > 4] or candidates
        candidates = [key for key in candidates if not is_ancillary(key)] or candidates
    elif len(candidates) > 1:
        candidates = [key for key in candidates if not _DEGREES.fullmatch(key)] or candidates
    if not candidates:
        raise HsiError(f"{name} holds no {wanted}, only {listing(shapes)}.")
    if len(candidates) > 1:
        raise HsiError(f"{name} holds several arrays: {listing(candidates)}. Choose one with --variable.")
    return candidates[0]


def choose_variables(name: str, shapes: Shapes, request: Request) -> list[str]:
    """As `choose_array`, or else the images that are the bands of a scene, in order."""
    images = [key for key, shape in shapes.items() if len(shape) <= 4 and sum(n > 1 for n in shape) == 2]
    if request.array and request.array not in shapes and re.search("[,*]", request.array):
        found = []
        for part in request.array.split(","):
            pattern = part.strip(" /")
            named = [key for key in images if fnmatchcase(key, pattern) or fnmatchcase(key, f"*/{pattern}")]
            named = [key for key in named if not is_ancillary(key)] or named
            found += in_natural_order(named) or [choose_array(name, shapes, Request(False, pattern))]
        series = {request.array: found}
    else:
        series = band_series(images) if not request.array else {}
        # GDAL's own bands are one raster, whatever else the file holds.
        if not {"Band1", "Band2"} <= set(shapes) and (
            not request.cube or any(map(request.fits, shapes.values()))
        ):
            series = {}
    if len(series) > 1:
        raise HsiError(
            f"{name} holds several series of bands: {', '.join(series)}. "
            f'Choose one, as in --variable "{next(iter(series))}".'
        )
    keys = next(iter(series.values()), None) or [choose_array(name, shapes, request)]
    if odd := [key for key in keys if shapes[key] != shapes[keys[0]]]:
        raise HsiError(
            f"In {name}, {keys[0]} and {odd[0]} differ in size, so they are not bands of one scene. "
            "List bands of one size in --variable, with commas between them."
        )
    return keys


def is_wavelength_name(key: str) -> bool:
    return bool(_WAVELENGTHS.fullmatch(key)) and not _ABOUT_WAVELENGTHS.search(key.rpartition("/")[2])


def find_wavelengths(
    shapes: Shapes, shape: tuple[int, ...], load: Callable[[str], Any], *attributes: Mapping[str, Any]
) -> np.ndarray | None:
    """Nanometres from an array, or else an attribute, that is named like wavelengths and fits an axis."""

    def fits(key: str, other: tuple[int, ...]) -> bool:
        return bool(is_wavelength_name(key) and other and prod(other) == max(other) in shape)

    lists = [load(key) for key, other in shapes.items() if fits(key, other)]
    for stated in attributes:
        named = {key: np.asarray(stated[key]) for key in stated if is_wavelength_name(key)}
        lists += [one for key, one in named.items() if one.dtype.kind in "iuf" and fits(key, one.shape)]
    return next((centres for one in lists if (centres := in_nanometres(one)[0]) is not None), None)


def axis_order(
    name: str,
    shape: tuple[int, ...],
    request: Request,
    wavelengths: np.ndarray | None = None,
    convention: str | None = None,
) -> tuple[tuple[int, ...], str]:
    """The shape as three axes, and their order, such as "yxb".

    It is settled by the user, by the number of `wavelengths` listed, by the format's convention,
    or by the two neighbouring axes of a square image.
    """
    shape = squeezed(shape)
    if len(shape) == 2:
        return (1, *shape), "byx"
    if request.order:
        return shape, request.order
    orders = ("byx", "ybx", "yxb")
    listed = None if wavelengths is None else len(wavelengths)
    bands = listed if request.cube else 1
    possible = [order for order, length in zip(orders, shape, strict=True) if length == bands] or list(orders)
    if convention in possible:
        return shape, convention
    if len(possible) > 1:
        square = [order for order in ("byx", "yxb") if shape[order.index("y")] == shape[order.index("x")]]
        possible = [order for order in square if order in possible]
    if len(possible) != 1:
        prefix = f"{request.array}:" if request.array else ""
        raise HsiError(
            f"{name} does not say which axis of {' × '.join(map(str, shape))} is the bands. "
            f"Give the order: --variable {prefix}y,x,band or --variable {prefix}band,y,x."
        )
    return shape, possible[0]


def bare_scene(
    name: str, shape: tuple[int, ...], order: str, dtype: np.dtype, read: Any, **fields: Any
) -> Scene:
    height, width, bands = (shape[order.index(axis)] for axis in "yxb")
    check_size(name, height, width, bands)
    return Scene(name, Grid(height, width), bands, native(dtype), read, **fields)


def raw_scene(array: RawArray, layout: str, *details: object) -> Scene:
    file = array.source.file
    fields = origin([file], array.order, *details)
    return bare_scene(
        file.name, array.shape, array.order, array.dtype, array, blocks=array.blocks, layout=layout, **fields
    )


def with_wavelengths(scene: Scene, wavelengths: np.ndarray | None) -> Scene:
    fits = wavelengths is not None and len(wavelengths) == scene.bands
    return replace(scene, wavelengths=wavelengths) if fits else scene
