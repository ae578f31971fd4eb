"""Several rasters on one grid, read as the bands of one scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from affine import Affine

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.identity import fingerprint
from hsitools.io.files.buffers import new_buffer
from hsitools.io.formats.coding import Decoded
from hsitools.io.formats.metadata import calibration, stored_nodata
from hsitools.io.formats.subset import Read
from hsitools.scene import Scene

SAME_PLACE = 0.01
"""The share of a pixel by which the corners of one grid may differ between files."""


@dataclass(frozen=True)
class Stacked:
    reads: tuple[Read, ...]
    bands: int
    dtype: np.dtype

    def only(self, bands: np.ndarray) -> Read | None:
        if len(self.reads) != self.bands:
            return None
        return Stacked(tuple(self.reads[band] for band in bands), len(bands), self.dtype)

    def __call__(self, window: Window) -> np.ndarray:
        values, first = new_buffer((self.bands, *window.shape), self.dtype).transpose(1, 2, 0), 0
        for read in self.reads:
            part = read(window)
            values[..., first : first + part.shape[-1]] = part
            first += part.shape[-1]
        return values


@dataclass(frozen=True)
class EveryMask:
    reads: tuple[Read, ...]

    def __call__(self, window: Window) -> np.ndarray:
        return np.logical_and.reduce([read(window) for read in self.reads])


@dataclass(frozen=True)
class Repeated:
    """Gives each pixel of a coarser raster `factor` times down and across."""

    read: Read
    factor: int

    def __call__(self, window: Window) -> np.ndarray:
        rows, columns = (np.arange(*span) // self.factor for span in window.ranges)
        top, left = int(rows[0]), int(columns[0])
        coarse = self.read(Window(top, left, int(rows[-1]) + 1, int(columns[-1]) + 1))
        return coarse.take(rows - top, 0).take(columns - left, 1)


def stack(members: Sequence[Scene], name: str) -> Scene:
    """The bands of all `members`, in their order. Each keeps its own scale and nodata value."""
    first = members[0]
    for member in members[1:]:
        if not _same_grid(first.grid, member.grid):
            raise HsiError(
                f"{first.name} ({_described(first.grid)}) and {member.name} ({_described(member.grid)}) "
                "are on different grids.\nResample them to one, as gdalwarp does, or leave one out."
            )

    def joined(field: str, default: Any = None) -> np.ndarray | None:
        lists = [default if (own := getattr(member, field)) is None else own for member in members]
        if any(values is None for values in lists):
            return None
        return np.hstack([np.broadcast_to(own, one.bands) for own, one in zip(lists, members, strict=True)])

    bands, dtype = sum(one.bands for one in members), np.result_type(*(one.dtype for one in members))
    stated = [stored_nodata(member.nodata, member.dtype) for member in members]
    nodata = next((value for value in stated if value is not None), None)
    read: Read = Stacked(tuple(member.read for member in members), bands, dtype)
    own_nodata = np.repeat(np.array(stated, float), [member.bands for member in members])
    # A nodata value of 0 counts only where every band has it, so it harms no file that states none.
    if len(np.unique(own_nodata)) > 1 and any(stated):
        # One file's nodata value may be another's data, so a wider type makes room for a common one.
        dtype, nodata = np.result_type(dtype, np.float32), np.nan
        read = Decoded(
            Stacked(tuple(one.read for one in members), bands, dtype), dtype, nodata, (own_nodata,)
        )
    masks = tuple(member.read_mask for member in members if member.read_mask)
    identities, flagged = [member.identity for member in members], joined("flagged", False)
    return Scene(
        name=name,
        grid=first.grid,
        bands=bands,
        dtype=dtype,
        read=read,
        blocks=max((member.blocks for member in members), key=lambda shape: shape[0] * shape[1]),
        compressed=any(member.compressed for member in members),
        layout=f"{len(members)} files of {first.layout}",
        wavelengths=joined("wavelengths"),
        fwhm=joined("fwhm"),
        flagged=flagged if flagged is not None and flagged.any() else None,
        nodata=nodata,
        read_mask=EveryMask(masks) if masks else None,
        files=tuple(dict.fromkeys(file for member in members for file in member.files)),
        identity=fingerprint(identities) if all(identities) else None,
        **calibration(joined("scale", 1), joined("offset", 0), bands),
    )


def on_finer_grid(scene: Scene, fine: Scene) -> Scene:
    """`scene` on the grid of `fine`, if each of its pixels is a whole number of those; else as it is."""
    grid, factor = scene.grid, fine.grid.width // scene.grid.width
    if factor < 2 or grid.transform is None:
        return scene
    split = Grid(
        grid.height * factor, grid.width * factor, grid.transform @ Affine.scale(1 / factor), grid.crs
    )
    if not _same_grid(fine.grid, split):
        return scene
    mask = scene.read_mask and Repeated(scene.read_mask, factor)
    return replace(
        scene, grid=fine.grid, read=Repeated(scene.read, factor), read_mask=mask, blocks=fine.blocks
    )


def _same_grid(one: Grid, other: Grid) -> bool:
    if one.transform is None or other.transform is None or one.transform.is_degenerate:
        return one == other
    corners = [(0, 0), (one.width, 0), (0, one.height)]
    moved = [~one.transform @ (other.transform @ corner) for corner in corners]
    return (one.shape, one.crs) == (other.shape, other.crs) and np.allclose(moved, corners, 0, SAME_PLACE)


def _described(grid: Grid) -> str:
    size = f"{grid.width} × {grid.height} pixels"
    if (place := grid.transform) is None:
        return f"{size}, no transform"
    crs = (
        "no CRS" if not grid.crs else f"EPSG:{code}" if (code := grid.crs.to_epsg()) else "a CRS with no code"
    )
    return f"{size} of {place.a:g} from {place.c:.10g}, {place.f:.10g} in {crs}"
