"""Where and how cubes are written."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from hsitools.conversion.stored import as_type
from hsitools.errors import HsiError, OptionError
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.io.files.file import is_local, redact
from hsitools.io.formats.envi import ORDERS
from hsitools.io.rasters import envi
from hsitools.io.rasters.pixels import Each, tile_runs, tile_side
from hsitools.io.rasters.write import check_raster_output, cube_sidecars
from hsitools.paths import local_path
from hsitools.scene import Scene

FORMATS = {".tif": "COG", ".tiff": "COG", ".zarr": "Zarr", **dict.fromkeys((".hdr", *envi.SUFFIXES), "ENVI")}
COMPRESSIONS = {
    "COG": ("deflate", "zstd", "none"),
    "ENVI": ("none",),
    "Zarr": ("zstd", "lz4", "deflate", "none"),
}
"""The first is the default."""


@dataclass(frozen=True)
class Target:
    path: Path
    format: str
    compress: str
    interleave: str | None

    @classmethod
    def of(cls, path: Path, compress: str | None, interleave: str | None) -> Self:
        kind = FORMATS[path.suffix.lower()]
        if compress not in (None, *COMPRESSIONS[kind]):
            raise OptionError(
                f"--compress is {compress}, but {kind} takes {' or '.join(COMPRESSIONS[kind])}."
            )
        if kind == "ENVI":
            suffix = envi.envi_pair(path)[0].suffix[1:].lower()
            allowed = [suffix] if suffix in ORDERS else ["bip", "bil", "bsq"]
            if interleave not in (None, *allowed):
                raise OptionError(f"--interleave is {interleave}, but {path} takes {' or '.join(allowed)}.")
            interleave = interleave or allowed[0]
        elif interleave:
            raise OptionError(f"--interleave is for ENVI files, and {path} is none. Leave it out.")
        return cls(path, kind, compress or COMPRESSIONS[kind][0], interleave)

    @property
    def files(self) -> list[Path]:
        return list(envi.envi_pair(self.path)) if self.format == "ENVI" else [self.path]

    def check(self, overwrite: bool, inputs: Sequence[str]) -> None:
        for file in self.files:
            check_raster_output(file, overwrite, inputs)
        if self.format == "ENVI":
            envi.check_header(*self.files)
        sidecars = envi.envi_sidecars(*self.files) if self.format == "ENVI" else cube_sidecars(self.path)
        for file in filter(Path.is_file, sidecars):
            check_output(file, overwrite or file.suffix != ".hdr", inputs)

    def held(self, scene: Scene) -> Scene:
        """The scene in a type that the format has."""
        if scene.dtype.kind == "f" and scene.dtype not in (np.float32, np.float64):
            return as_type(scene, np.float32 if scene.dtype.itemsize < 4 else np.float64)
        return as_type(scene, np.int16) if scene.dtype == np.int8 and self.format == "ENVI" else scene

    def write(self, scene: Scene, each: Each) -> None:
        if self.interleave:
            envi.write_envi(self.path, scene, self.interleave, each)
        elif self.format == "COG":
            from hsitools.io.rasters.cube_cog import write_cog

            write_cog(self.path, scene, self.compress, each)
        else:
            _write_zarr(self.path, scene, self.compress, each)


def _write_zarr(path: Path, scene: Scene, compress: str, each: Each) -> None:
    from hsitools.io.rasters.zarr_store import new_store
    from hsitools.io.scenes.cube import Origin, cube_of

    grid, side = scene.grid, tile_side(scene)
    if grid.rpcs and grid.transform is not None:
        logging.getLogger("hsitools").warning(
            f"{path} is placed by its transform, and its RPCs are left out."
        )
    cube = cube_of(Origin(replace(scene, keep_fill=False), "converted", raw=True)).rename("cube")
    with new_store(path, cube, grid, (min(side, grid.height), min(side, grid.width)), compress) as put:
        for _ in each(lambda window: put(window, scene.read(window)), tile_runs(scene, side)):
            pass


def output_paths(output: PathLike, names: Sequence[str], suffix: str | None) -> list[Path]:
    """`output` itself; or, if it is a folder, a file in it for each of the scenes with these names."""
    path = local_path(output)
    if not is_local(os.fspath(output)):
        raise OptionError(f"Cannot write {redact(output)}: give a local path, and copy the result there.")
    if suffix not in (None, "tif", "hdr", "zarr"):
        raise OptionError(f"--format is {suffix}. Give tif, hdr or zarr.")
    if kind := FORMATS.get(path.suffix.lower()):
        if len(names) > 1:
            raise OptionError(
                f"{len(names)} scenes cannot be written to the one file {path}. "
                "Add --stack to join their bands, or give a folder as the output."
            )
        if suffix and FORMATS[f".{suffix}"] != kind:
            raise OptionError(f"--format is {suffix}, but the output is named {path}. Leave --format out.")
        return [path]
    if not (
        path.is_dir() or os.fspath(output).endswith(("/", os.sep)) or (len(names) > 1 and not path.suffix)
    ):
        raise OptionError(f"Cannot write {path}: end its name in .tif, .hdr or .zarr, or in / for a folder.")
    paths: dict[str, str] = {}
    stems = [re.sub(r"\.[A-Za-z]\w*$", "", Path(name).name.removesuffix(".hdr")) or "scene" for name in names]
    for name, stem in zip(names, stems, strict=True):
        # Some file systems ignore case.
        if stem.casefold() in paths:
            raise HsiError(
                f"{paths[stem.casefold()]} and {name} would both be written as {stem} in {path}. "
                "Convert them one at a time, each with a name of its own."
            )
        paths[stem.casefold()] = name
    return [path / f"{stem}.{suffix or 'tif'}" for stem in stems]
