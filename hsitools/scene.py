"""What a reader knows about a scene, and how to get its pixels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hsitools.grid import Grid, Shape, Window

PER_BAND = ("wavelengths", "fwhm", "flagged", "selected", "scale", "offset")
"""The fields of a Scene that have an element for each band."""


@dataclass(eq=False)
class Fill:
    """What has been learnt of a scene's undeclared fill while reading it. Readers leave it alone.

    Attributes:
        file_mask: The file's own mask, without the user's, which is not used to find fill.
        border: The stored spectra (n, band) that fill its border; None until they are looked for.
        met: Whether this process has come across any.
    """

    file_mask: Callable[[Window], np.ndarray] | None = None
    border: np.ndarray | None = None
    met: bool = False


@dataclass(frozen=True, eq=False)
class Scene:
    """The windowed source behind a cube. It pickles as paths and numbers, never as open files or pixels.

    Attributes:
        name: What messages and provenance call the scene. Never holds credentials.
        grid: Size and georeferencing.
        bands: Number of bands.
        dtype: Type of the stored values, in native byte order.
        read: Gives a window's stored values, shaped (y, x, band). Safe to call from many threads.
            The memory may be pixel-major or band-major: returning a transposed view saves a copy.
            Callers never write to the array.
        blocks: (rows, columns) of the unit that the file stores. Tiles are made of whole blocks.
        compressed: Whether reading part of a block costs as much as reading all of it.
        layout: The format, in a few words.
        wavelengths: Centre of each band, in nanometres.
        fwhm: Width of each band, in nanometres.
        flagged: True for each band that the file marks as bad.
        selected: True for each band that the user asked for; None for all.
        nodata: The stored value that means "missing". 0 means that only where it is in every band.
        scale: For each band, value = stored × scale + offset. None where the file declares none.
        offset: See `scale`.
        read_mask: Gives a window's usable pixels as booleans (y, x); None where all are.
        files: Every local file that the scene is read from. These are never overwritten.
        identity: A key that changes whenever the pixels or their meaning may have. None where that
            cannot be known: such a scene is never cached.
        keep_fill: Whether pixels that look like undeclared fill count as ground.
        fill: See `Fill`.
        keep_gaps: Whether a method gets NaN for a missing value, and no interpolated one.
        source: For a scene whose bands are computed from another's: the one whose fill it leaves out.
        reading_bytes: The memory that reading a pixel takes, where that is more than its values.
        notes: What was assumed in opening it, for the summary.
        keep_noisy: Whether the user named the bands, so that none is dropped for being noise or an edge.
    """

    name: str
    grid: Grid
    bands: int
    dtype: np.dtype
    read: Callable[[Window], np.ndarray]
    blocks: Shape = (1, 1)
    compressed: bool = False
    layout: str = "array"
    wavelengths: np.ndarray | None = None
    fwhm: np.ndarray | None = None
    flagged: np.ndarray | None = None
    selected: np.ndarray | None = None
    nodata: float | None = None
    scale: np.ndarray | None = None
    offset: np.ndarray | None = None
    read_mask: Callable[[Window], np.ndarray] | None = None
    files: tuple[str, ...] = ()
    identity: str | None = None
    keep_fill: bool = False
    fill: Fill = field(default_factory=Fill)
    keep_gaps: bool = False
    source: Scene | None = None
    reading_bytes: int = 0
    notes: tuple[str, ...] = ()
    keep_noisy: bool = False
