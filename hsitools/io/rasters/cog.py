"""Lays out a Cloud Optimized GeoTIFF from its levels, compressing on all cores. GDAL only words the tags."""

import errno
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import imagecodecs
import numpy as np
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from hsitools.grid import Window
from hsitools.io.files.remote import position_optional
from hsitools.io.rasters import vrt
from hsitools.io.rasters.pixels import Each, laid_out, pixel_bytes, tile_runs, tile_side, tiles_of
from hsitools.io.rasters.tiff_directory import LONG, LONG8, SHORT, Tag, head, read_tags
from hsitools.io.rasters.write_behind import WriteBehind
from hsitools.scene import Scene

Tiles = Iterable[tuple[Window, np.ndarray]]
CODECS: dict[str, tuple[int, Callable[..., Any] | None]] = {
    "deflate": (8, imagecodecs.deflate_encode),
    "zstd": (50000, imagecodecs.zstd_encode),
    "none": (1, None),
}
OF_STRIPS = ("StripOffsets", "StripByteCounts", "RowsPerStrip")
OF_SAMPLES = (
    *("BitsPerSample", "PhotometricInterpretation", "SamplesPerPixel", "PlanarConfiguration"),
    *("ExtraSamples", "SampleFormat", "ColorMap", "GDAL_NODATA"),
)
LARGEST_CLASSIC = 4e9
"""Bytes of plain tiles that a TIFF with 32-bit offsets is sure to hold."""


@contextmanager
def gdal_writing() -> Iterator[None]:
    """GDAL with sidecars on, its failures raised as OSError."""
    # GDAL 3.12 would put the attribute table inside the TIFF, where no earlier GIS looks for it.
    with (
        rasterio.Env(GDAL_PAM_ENABLED="YES", GTIFF_WRITE_RAT_TO_PAM="YES"),
        position_optional(),
    ):
        try:
            yield
        except (CPLE_BaseError, RasterioError, ParseError, struct.error) as error:
            raise OSError(errno.EIO, f"it came out incomplete ({error.__cause__ or error})") from error


def write_levels(
    path: Path, levels: Sequence[Scene], description: Element, compress: str, each: Each
) -> None:
    """Write a raster and then its overviews. `description` is a VRT of its place, tags and bands."""
    scene, described = levels[0], _described(description, path)
    side = tile_side(scene)
    counts = [len(list(level.grid.tiles((side, side)))) for level in levels]
    big = sum(counts) * side**2 * pixel_bytes(scene) > LARGEST_CLASSIC
    offsets, sizes = ([[0] * count for count in counts] for _ in range(2))
    predictor = 1 if compress == "none" or "ColorMap" in described else _predictor(scene.dtype)

    def directories() -> bytes:
        images = [
            (described if not depth else {name: described[name] for name in OF_SAMPLES if name in described})
            | {
                "NewSubfileType": Tag.of(LONG, depth > 0),
                "ImageWidth": Tag.of(LONG, level.grid.width),
                "ImageLength": Tag.of(LONG, level.grid.height),
                "Compression": Tag.of(SHORT, CODECS[compress][0]),
                **({"Predictor": Tag.of(SHORT, predictor)} if predictor > 1 else {}),
                "TileWidth": Tag.of(SHORT, side),
                "TileLength": Tag.of(SHORT, side),
                "TileOffsets": Tag.of(LONG8 if big else LONG, offsets[depth]),
                "TileByteCounts": Tag.of(LONG, sizes[depth]),
            }
            for depth, level in enumerate(levels)
        ]
        return head(images, big)

    behind = WriteBehind()
    with path.open("wb") as stream:
        stream.write(directories())
        for depth, level in reversed(list(enumerate(levels))):
            runs = each(partial(_encoded, level, side, compress, predictor), tile_runs(level, side))
            for index, tile in enumerate(tile for run in runs for tile in run):
                offsets[depth][index], sizes[depth][index] = stream.tell() + 4, len(tile)
                stream.writelines([struct.pack("<I", len(tile)), tile, tile[-4:]])
                behind.wrote(path, len(tile))
        stream.seek(0)
        stream.write(directories())


def _described(description: Element, path: Path) -> dict[str, Tag]:
    """The tags of a one-pixel TIFF that GDAL writes at `path`. What no tag can hold stays in its .aux.xml."""
    description.attrib |= {"rasterXSize": "1", "rasterYSize": "1"}
    vrt.save(description, source := path.with_name(".vrt"))
    with gdal_writing():
        colours = "minisblack" if description.find(".//ColorTable") is None else "palette"
        rasterio.shutil.copy(
            source, path, "GTiff", interleave="pixel", photometric=colours, endianness="little"
        )
        # GDAL does not report a write that fails as it closes a file.
        with rasterio.open(path) as written:
            written.read()
    return {name: tag for name, tag in read_tags(path).items() if name not in OF_STRIPS}


def _predictor(dtype: np.dtype) -> int:
    """TIFF's code for differences along each row, which compress better. Few programs undo those of int64."""
    return 3 if dtype.kind == "f" else 2 if dtype.itemsize < 8 else 1


def _encoded(scene: Scene, side: int, compress: str, predictor: int, window: Window) -> list[memoryview]:
    encode, tiles = CODECS[compress][1], []
    for part in tiles_of(scene.read(window), (side, side)):
        tile = plain = laid_out(part, "yxb")
        if predictor == 2:
            tile = np.empty_like(plain)
            tile[:, 0] = plain[:, 0]
            np.subtract(plain[:, 1:], plain[:, :-1], out=tile[:, 1:])
        elif predictor == 3:
            tile = imagecodecs.floatpred_encode(plain, axis=1)
        data = tile.reshape(-1).view(np.uint8).data
        tiles.append(memoryview(encode(data, level=1)) if encode else data)
    return tiles
