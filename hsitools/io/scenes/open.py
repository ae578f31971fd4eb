"""From whatever the user names to a Scene: choose the reader, check the result, apply the input options."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.errors import HsiError, OptionError
from hsitools.identity import fingerprint, identify
from hsitools.io.formats.coding import Decoded
from hsitools.io.formats.metadata import in_nanometres, stored_nodata
from hsitools.io.formats.open import checked, open_raster_or_cube, plain_path
from hsitools.io.formats.stack import EveryMask
from hsitools.io.scenes.bands import Ranges, select_bands
from hsitools.io.scenes.formula_mask import formula_mask, is_formula
from hsitools.io.scenes.supplied import centres_in_text, supplied_calibration, supplied_centres, supplied_crs
from hsitools.scene import Fill, Scene

if TYPE_CHECKING:
    from hsitools.io.formats.open import Source

from hsitools.contract.registry import registry
from hsitools.io.files.file import is_local, redact, with_remote_files


def open_scene(
    source: Source,
    *,
    bands: Ranges | None = None,
    wavelengths: Ranges | None = None,
    mask: Any = None,
    nodata: float | None = None,
    variable: str | None = None,
    keep_fill: bool | None = None,
    scale: float | None = None,
    offset: float | None = None,
    crs: Any = None,
    band_centres: Any = None,
) -> Scene:
    """Open a spectral cube. The options are those of `open_cube`, and narrow any that `source` has."""
    scene = _open(source, variable)
    if scene.bands == 1:
        raise HsiError(
            f"{scene.name} has one band, so it is a map or a picture, not a spectral cube. "
            "It can be given as --labels or --mask."
        )
    if scale is not None or offset is not None:
        scene = _supplied(scene, supplied_calibration(scene, scale, offset))
    if crs is not None:
        scene = _supplied(scene, supplied_crs(scene, crs))
    if band_centres is not None:
        scene = _with_centres(scene, band_centres)
    if bands is not None or wavelengths is not None:
        selected = select_bands(scene, bands, wavelengths)
        scene = _changed(scene, np.flatnonzero(selected).tolist(), selected=selected)
        scene = replace(scene, keep_noisy=scene.keep_noisy or bands is not None)
    if nodata is not None:
        stored = stored_nodata(nodata, scene.dtype)
        if stored is None:
            raise OptionError(
                f"--nodata {nodata:g} cannot occur in {scene.name}, whose values are {scene.dtype}."
            )
        read = scene.read
        if isinstance(read, Decoded):
            # It would go on writing the file's nodata value, which no longer counts as missing.
            read = replace(read, nodata=stored, others=())
        scene = _changed(scene, stored, nodata=stored, read=read)
        scene = replace(scene, fill=Fill(scene.fill.file_mask))
    scene = _missing_apart_from_zero(scene)
    if keep_fill and not scene.keep_fill:
        scene = _changed(scene, True, keep_fill=True)
    return scene if mask is None else _masked(scene, mask)


def _open(source: Source, variable: str | None) -> Scene:
    """By the first plugin that knows the file, else as the cube's own scene, else by a built-in reader."""
    if isinstance(source, str | os.PathLike):
        path = plain_path(source)
        if (opened := registry().open(path, variable)) is not None:
            if not isinstance(opened, Scene):
                files = (str(Path(path).absolute()),) if is_local(path) and Path(path).is_file() else ()
                opened = _open(opened, None)
                opened = replace(opened, files=(*files, *opened.files))
            return checked(replace(opened, name=redact(path), fill=Fill(opened.read_mask)))
    origin = getattr(source, "encoding", {}).get("hsitools")
    if origin and origin.is_unchanged(source):
        return origin.scene
    scene = open_raster_or_cube(source, variable, cube=True)
    # A caller's Scene may have been made from another, whose pixels differ.
    return replace(scene, fill=Fill(scene.fill.file_mask if scene is source else scene.read_mask))


def _changed(scene: Scene, key: object, **fields: Any) -> Scene:
    return replace(
        scene, identity=scene.identity and fingerprint(scene.identity, list(fields), key), **fields
    )


def _supplied(scene: Scene, fields: dict[str, Any]) -> Scene:
    """The identity covers the values themselves, wherever they came from."""
    key = [value.tolist() if isinstance(value, np.ndarray) else repr(value) for value in fields.values()]
    return _changed(scene, key, **fields) if fields else scene


def _with_centres(scene: Scene, source: Any) -> Scene:
    name = "the list"
    files: tuple[str, ...] = ()
    if isinstance(source, str | os.PathLike):
        path = plain_path(source)
        name, centres = redact(path), centres_in_text(path, scene.bands)
        files = (str(Path(path).absolute()),) if is_local(path) else ()
    else:
        is_scene = isinstance(source, Scene) or np.ndim(source) > 1
        centres = None if is_scene else in_nanometres(source, units="nm")
    if centres is None:
        other = _open(source, None)
        name, centres, files = other.name, (other.wavelengths, other.fwhm), other.files
    return replace(_supplied(scene, supplied_centres(scene, centres, name)), files=(*scene.files, *files))


def _missing_apart_from_zero(scene: Scene) -> Scene:
    """Values that a file rules out are read as its nodata. That must not be 0, which is dark ground."""
    read = scene.read
    if scene.nodata != 0 or not isinstance(read, Decoded):
        return scene
    limits: Any = np.finfo(scene.dtype) if scene.dtype.kind == "f" else np.iinfo(scene.dtype)
    low, high = read.valid or (limits.min, limits.max)
    low = min(low, 0) if low <= 1 else low
    markers = [other for other in read.others if not isinstance(other, np.ndarray)]
    if not markers and low <= limits.min and high >= limits.max:
        return scene
    marker = markers[0] if markers else np.nan if scene.dtype.kind == "f" else limits.min or limits.max
    return replace(scene, nodata=marker, read=replace(read, nodata=marker, valid=read.valid and (low, high)))


def _masked(scene: Scene, mask: Any) -> Scene:
    files: tuple[str, ...] = ()
    if is_formula(mask):
        scene, read_mask = formula_mask(scene, mask)
        # The notes name the bands and constants, which another catalogue might choose otherwise.
        key: str | None = fingerprint(mask, scene.notes)
    else:
        from hsitools.io.labels.mask import open_mask

        read_mask, files = open_mask(mask, scene.grid)
        key = _mask_key(mask, files)
    return _changed(
        scene if key else replace(scene, identity=None),
        key,
        read_mask=EveryMask((scene.read_mask, read_mask)) if scene.read_mask else read_mask,
        files=(*scene.files, *files),
    )


def _mask_key(mask: Any, files: tuple[str, ...]) -> str | None:
    if not isinstance(mask, str | os.PathLike):
        # An array is read as tiles need it, and its owner may have changed it by then.
        return None if hasattr(mask, "dims") or isinstance(mask, np.ndarray) else identify(mask)
    path = plain_path(mask)
    try:
        key = identify(list(files) or with_remote_files(path))
    except HsiError:
        # Such as a remote folder, which has no one version.
        return None
    # The name counts too, since it may choose a layer or an array within the files.
    return key and fingerprint(Path(redact(path)).name, key)
