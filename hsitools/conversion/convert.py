"""`hsitools convert`."""

import logging
import os
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from hsitools.conversion.references import referenced
from hsitools.conversion.sources import bands_of, stacked
from hsitools.conversion.stored import chosen_bands, unmasked
from hsitools.conversion.targets import Target, output_paths
from hsitools.conversion.workers import Workers
from hsitools.engine.progress import Bars
from hsitools.engine.settings import take_settings
from hsitools.errors import OptionError
from hsitools.io.files.atomic import PathLike
from hsitools.io.scenes.bands import format_ranges
from hsitools.io.scenes.border import border_spectra
from hsitools.io.scenes.inputs import Inputs, as_list
from hsitools.io.scenes.nodata import met_fill
from hsitools.io.scenes.resampled import resampled
from hsitools.scene import Scene


def convert(
    scenes: Any,
    output: PathLike,
    *,
    stack: bool = False,
    like: Any = None,
    white: Any = None,
    dark: Any = None,
    clip: Any = None,
    north_up: bool = False,
    compress: str | None = None,
    interleave: str | None = None,
    format: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: bool = True,
    **options: Any,
) -> list[dict[str, Any]]:
    """Write scenes as COG, ENVI or Zarr, with their wavelengths, bad bands, scale, nodata and position.

    Args:
        scenes: A path, a cube or any DataArray with bands; or a list of those.
        output: A name that ends in `.tif`, `.hdr` or `.zarr`; or a folder, for a file for each scene.
        stack: Join the bands of all `scenes`, which lie on one grid, in the order given.
        like: A scene, ENVI header or list of wavelengths, to whose bands the spectra are resampled.
        white: A camera's white reference, with the scene's columns and bands. The result is reflectance.
        dark: Its dark reference, which is subtracted from the scene and from the white one.
        clip: Polygons or a raster. The scene is cropped to it, and is nodata outside it.
        north_up: Turn a rotated grid, or one placed by control points or RPCs, by nearest neighbour.
        compress: `"deflate"` (the default for a COG), `"zstd"` (that for Zarr), `"lz4"` or `"none"`.
        interleave: Of an ENVI file: `"bip"` (the default), `"bil"` or `"bsq"`.
        format: Of the files in a folder: `"tif"` (the default), `"hdr"` or `"zarr"`.
        overwrite: Whether to replace outputs that exist.
        workers: Threads; by default one for each core.
        progress: Show progress bars when stderr is a terminal.
        **options: The input options of `open_cube`. Bands that they leave out are not written, and pixels
            that they mask are nodata.

    Returns:
        For each cube: `output`, `files`, `format`, `compress`, `interleave`, `width`, `height`, `bands`,
        `dtype`, and `nodata` as text.
    """
    inputs, sources = Inputs.take_for_reading(options), as_list(scenes)
    for name in options:
        raise OptionError(f"There is no option {name} here. See `hsitools convert --help`.")
    threads = take_settings({"workers": workers}).threads
    if stack:
        opened = [replace(inputs, variable=None).open(stacked(sources, inputs.variable))]
    else:
        opened = [inputs.open(source) for source in sources]
    paths = output_paths(output, ["stack"] if stack else [scene.name for scene in opened], format)
    targets = [Target.of(path, compress, interleave) for path in paths]

    as_recorded = replace(inputs, bands=None, wavelengths=None, mask=None, crs=None)
    references = [None if one is None else as_recorded.open(one) for one in (white, dark)]
    centres, widths, like_files = (None, None, ()) if like is None else bands_of(like)
    named = [
        os.fspath(one) for one in (*sources, like, white, dark, clip) if isinstance(one, str | os.PathLike)
    ]
    read = [*named, *like_files, *(file for one in (*opened, *references) if one for file in one.files)]
    for target in targets:
        target.check(overwrite, read)

    written: list[dict[str, Any]] = []
    with closing(Bars(progress)) as bars:
        for source, target in zip(opened, targets, strict=True):
            each = Workers(threads, bars, f"Converting to {target.path.name}")
            scene = referenced(source, *references) if any(references) else source
            if centres is not None:
                scene = _on_bands(scene, centres, widths)
            scene = _placed(scene, north_up, clip)
            if clip is not None and not written:
                # Only now are the files behind it known.
                for later in targets:
                    later.check(overwrite, scene.files)
            scene = target.held(chosen_bands(unmasked(scene, each)))
            target.write(scene, each)
            if met_fill(source):
                logging.getLogger("hsitools").warning(
                    f"Fill that {source.name} does not declare is nodata in {target.path}. "
                    "To keep it as ground, give --keep-fill."
                )
            written.append(_summary(scene, target))
    return written


def _on_bands(scene: Scene, centres: np.ndarray, widths: np.ndarray | None) -> Scene:
    result = resampled(scene, centres, widths)
    if result.flagged is not None:
        logging.getLogger("hsitools").warning(
            f"{scene.name} does not cover band {format_ranges(np.flatnonzero(result.flagged) + 1)} of the "
            "other sensor. Those are nodata, and are flagged as bad."
        )
    return result


def _placed(scene: Scene, north_up: bool, clip: Any) -> Scene:
    """North up first, so that polygons can be laid on a scene that only control points place."""
    if north_up or clip is not None or scene.read_mask:
        # A border is found from the corners, and stays known once they have moved.
        border_spectra(scene)
    if north_up:
        from hsitools.conversion.upright import upright

        scene = upright(scene)
    if clip is not None:
        from hsitools.conversion.clip import clipped

        scene = clipped(scene, clip)
    return scene


def _summary(scene: Scene, target: Target) -> dict[str, Any]:
    nodata = scene.nodata
    return {
        "output": str(target.path),
        "files": list(map(str, target.files)),
        "format": target.format,
        "compress": target.compress,
        "interleave": target.interleave,
        "width": scene.grid.width,
        "height": scene.grid.height,
        "bands": scene.bands,
        "dtype": scene.dtype.name,
        "nodata": None if nodata is None else str(scene.dtype.type(nodata)),
    }
