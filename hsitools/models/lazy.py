"""A model's output as a lazy DataArray."""

from __future__ import annotations

import json
import uuid
import weakref
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import DataNode, Task, TaskRef

from hsitools.engine.engine import Engine, fill_unit
from hsitools.engine.pipeline import Pipeline
from hsitools.engine.settings import take_settings
from hsitools.engine.tasks import Work, perform
from hsitools.grid import Window
from hsitools.io.scenes.cube import georeference
from hsitools.io.scenes.inputs import Inputs
from hsitools.models.classes import Classes
from hsitools.models.compatibility import serve
from hsitools.models.output import Output
from hsitools.models.values import Values

if TYPE_CHECKING:
    from hsitools.models.model import Model


def lazy_raster(model: Model, source: Any, raster: str, options: dict[str, Any]) -> xr.DataArray:
    """One of the rasters of the model's output."""
    output, bands = model.output, model.output.bands(raster)
    inputs = Inputs.take(options)
    scene, engine = inputs.open(source), Engine(take_settings(options))
    served = serve(engine, model, scene, inputs)
    stages = output.chain(model.stages, [raster])
    pipeline = engine.pipeline(served.scene, served.bands, stages, channels=len(bands))
    # The cache's leases and the scratch folder last for as long as any graph holds the pipeline.
    weakref.finalize(pipeline, engine.close)
    array = _tiles(engine, pipeline, partial(_compute, output, raster), len(bands), output.dtype(raster))
    if isinstance(output, Classes) and raster == "map":
        attributes = {"legend": json.dumps(output.final.to_json()), "nodata": 0}
        result = xr.DataArray(array[..., 0], dims=("y", "x"), name="labels", attrs=attributes)
    else:
        units = (
            {"units": ("band", list(output.units))}
            if isinstance(output, Values) and any(output.units)
            else {}
        )
        name = "values" if raster == "map" else "probabilities"
        result = xr.DataArray(array.transpose(2, 0, 1), {"band": bands, **units}, ("band", "y", "x"), name)
    result = georeference(result.assign_attrs(model.tags(scene, inputs)), scene.grid)
    result.encoding["made_from"] = scene.files
    return result


def _compute(output: Output, raster: str, pipeline: Pipeline, window: Window) -> np.ndarray:
    return output.arrays(pipeline.read(pipeline.top, window))[raster]


def _tiles(engine: Engine, pipeline: Pipeline, work: Work, channels: int, dtype: np.dtype) -> da.Array:
    """One task for each tile (y, x, band), which waits for the units of layers that its halo reaches into."""
    grid, shape = pipeline.scene.grid, engine.tile_shape(pipeline)
    tiles = list(grid.tiles(shape))
    passes = engine.passes(pipeline, tiles)

    name = f"hsitools-{uuid.uuid4().hex}"
    graph: dict[Any, Any] = {(shared := f"pipeline-{name}"): DataNode(shared, pipeline)}

    def add(key: tuple[Any, ...], work: Work, level: int, window: Window) -> None:
        below = max((filled for filled, _ in passes if filled < level), default=0)
        units = pipeline.layers[below].units(pipeline.context(level, below, window)) if below else []
        waits = [TaskRef(wait) for unit in units if (wait := (f"fill-{name}", below, *unit)) in graph]
        graph[key] = Task(key, partial(_after, work, window), TaskRef(shared), *waits)

    for level, units in passes:
        for unit in units:
            add((f"fill-{name}", level, *unit), partial(fill_unit, level), level, unit)
    for tile in tiles:
        add((name, tile.top // shape[0], tile.left // shape[1], 0), work, pipeline.top + 1, tile)
    return da.Array(graph, name, (*da.core.normalize_chunks(shape, grid.shape), (channels,)), dtype)


def _after(work: Work, window: Window, pipeline: Pipeline, *_waited_for: None) -> Any:
    return perform(work, 1, pipeline, window)
