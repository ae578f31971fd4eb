"""`hsitools features`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from hsitools.engine.engine import Engine
from hsitools.engine.settings import take_settings
from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.io.files.atomic import PathLike
from hsitools.io.rasters.values import write_bands
from hsitools.io.rasters.write import Tiles, check_raster_output
from hsitools.io.scenes.inputs import Inputs
from hsitools.jobs.finished import compute_tiles
from hsitools.jobs.mapping import TileWork
from hsitools.jobs.outputs import Stamp
from hsitools.jobs.resume import work_key, workspace
from hsitools.models.compatibility import serve
from hsitools.models.model import Model, load_model
from hsitools.paths import expanded, local_path


def write_features(
    model: Model | PathLike, scene: Any, output: PathLike, *, overwrite: bool = False, **options: Any
) -> None:
    """Write a model's feature layer for a scene, in float32 with NaN at nodata.

    Args:
        model: A fitted model, or its file.
        scene: A path, a cube, or any DataArray with bands.
        output: A `.tif`, or a `.zarr` that xarray and GDAL both open, with the variable `features`.
        overwrite: Whether to replace an output that exists.
        **options: Input and running options.
    """
    model, scene, output = expanded(model), expanded(scene), local_path(output)
    fitted = (model if isinstance(model, Model) else load_model(model)).up_to_features()
    opened = (inputs := Inputs.take(options)).open(scene)
    if output.suffix.lower() not in (".tif", ".tiff", ".zarr"):
        raise HsiError(f"Cannot write {output}: give a name that ends in .tif or .zarr.")
    named = [os.fspath(source) for source in (model, scene) if isinstance(source, str | os.PathLike)]
    check_raster_output(output, overwrite, [*named, *opened.files])
    with (
        Engine(take_settings(options)) as engine,
        workspace(output, work_key(str(Stamp.of(fitted.digest, inputs.key, opened)), fitted.stages)) as space,
    ):
        (view, bands, _), names = serve(engine, fitted, opened, inputs), fitted.output.bands("map")
        pipeline = engine.pipeline(view, bands, fitted.stages, scratch=space.folder, channels=len(names))
        work = TileWork(fitted.output, ["map"], None)
        finished = compute_tiles(engine, pipeline, work, work.names, space.folder, "Computing features")
        tiles, tags = finished.read("map"), fitted.tags(opened, inputs)
        if output.suffix.lower() == ".zarr":
            _write_store(output, opened.grid, tiles, (len(names), *finished.windows[0].shape), tags)
        else:
            write_bands(output, opened.grid, tiles, names, tags)


def _write_store(path: Path, grid: Grid, tiles: Tiles, chunks: tuple[int, ...], tags: dict[str, str]) -> None:
    import xarray as xr

    from hsitools.io.formats.coordinates import georeference
    from hsitools.io.rasters.zarr_store import new_store

    blank = np.broadcast_to(np.float32(np.nan), (chunks[0], *grid.shape))
    features = xr.DataArray(blank, {"band": np.arange(1, chunks[0] + 1)}, ("band", "y", "x"), "features")
    features = georeference(features.assign_attrs(tags, _FillValue=np.nan), grid)
    with new_store(path, features, grid, (chunks[1], chunks[2]), "zstd") as put:
        for window, tile in tiles:
            put(window, tile)
