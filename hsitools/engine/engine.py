"""Plans and runs the passes over a scene."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hsitools.engine import tiling
from hsitools.engine.cache import Cache
from hsitools.engine.chain import Chain, call, chain_key, has_source
from hsitools.engine.device import find_device, torch_threads
from hsitools.engine.layer import DamagedLayer, Layer
from hsitools.engine.machine import cores
from hsitools.engine.pipeline import SLICE_BYTES, Pipeline, spectra_level
from hsitools.engine.progress import Bars
from hsitools.engine.settings import Settings
from hsitools.engine.tasks import Cluster, Work, in_threads, perform
from hsitools.grid import Shape, Window
from hsitools.identity import fingerprint
from hsitools.io.files.scratch import Scratch
from hsitools.scene import Scene


class Engine:
    """The resources of one job: device, cache, scratch folder, cluster and progress bars."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.cache = Cache(settings.cache_dir) if settings.cache else None
        self.bars = Bars(settings.progress)
        self.scratch: Path | None = None
        """Set where a fit and the map after it are to share the layers that are not cached."""
        self._nonce = uuid.uuid4().hex

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.bars.close()
        self.release()
        if cluster := vars(self).get("cluster"):
            cluster.close()
        if temporary := vars(self).get("_temporary"):
            temporary.close()

    def check(self) -> None:
        """Fail now if the cluster or the device is not there. A cluster's workers find their own."""
        _ = self.cluster or self.device

    def release(self) -> None:
        """Let the cache evict what has been used so far."""
        if self.cache:
            self.cache.release()

    @cached_property
    def cluster(self) -> Cluster | None:
        return Cluster.find(self.settings.scheduler)

    @cached_property
    def device(self) -> torch.device:
        return find_device(self.settings.device)

    @property
    def _planned_for(self) -> torch.device:
        """What tiles are sized for. A cluster's devices are not known here."""
        return torch.device("cpu") if self.cluster else self.device

    @cached_property
    def _temporary(self) -> Scratch:
        return Scratch()

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """A parallel `map` on this machine."""
        return in_threads(function, items, self.settings.threads)

    def pipeline(
        self,
        scene: Scene,
        bands: np.ndarray,
        stages: Chain,
        store: bool = True,
        scratch: Path | None = None,
        channels: int = 0,
    ) -> Pipeline:
        """The scene through `stages`, with a layer for each cached stage that can or must have one.

        A layer that a halo needs and the cache does not take goes to the engine's scratch folder, else to
        this `scratch`, else to a temporary one.
        """
        # Many threads would queue for Python's lock between the operations on small slices. A fit's samples
        # keep one size, since the size can change their last bits.
        larger = min(max(self.settings.threads // 2, 1), 6) if store and not self.cluster else 1
        pipeline = Pipeline(scene, bands, stages, self.settings.device, larger * SLICE_BYTES, channels)
        for level, stage in enumerate(stages, 1):
            if store and stage.cache and (layer := self._layer(pipeline, level, self.scratch or scratch)):
                pipeline.layers[level] = layer
        return pipeline

    def tile_shape(self, pipeline: Pipeline) -> Shape:
        """The shape of the tasks at the top level."""
        return tiling.with_room_for(pipeline.channels, self._shape_at(pipeline, pipeline.top), self.settings)

    def _shape_at(self, pipeline: Pipeline, level: int) -> Shape:
        if level in pipeline.layers:
            return pipeline.layers[level].chunks
        below = pipeline.stored_below(level)
        stages = pipeline.stages[below:level]
        if below and not self.settings.tile_size and not any(stage.spatial for stage in stages):
            # In step with the layer below, so that one task makes a tile's features and its labels.
            return pipeline.layers[below].chunks
        return tiling.tile_shape(pipeline.scene, stages, self.settings, self._planned_for)

    def passes(self, pipeline: Pipeline, windows: Sequence[Window]) -> list[tuple[int, list[Window]]]:
        """The units of layers to fill before `windows`, bottom first, so that none is computed twice."""
        passes, level = [], pipeline.top
        for below in sorted(pipeline.layers, reverse=True):
            wanted = [pipeline.context(level, below, window) for window in windows]
            units = sorted({unit for window in wanted for unit in pipeline.layers[below].missing(window)})
            # A unit that is exactly what one task needs is left to that task.
            if not set(units) <= set(wanted) or len(set(wanted)) < len(wanted):
                passes.append((below, units))
            level, windows = below, units
        return passes[::-1]

    def run(
        self, work: Work, pipeline: Pipeline, windows: Sequence[Window], description: str, local: bool = False
    ) -> list[Any]:
        """Do `work` on windows of the pipeline's top level. Results come back from local tasks only."""
        for level, units in self.passes(pipeline, windows):
            title = f"Computing {pipeline.stages[level - 1].name}"
            self._run_pass(partial(fill_unit, level), pipeline, level, units, title, local)
        return self._run_pass(work, pipeline, pipeline.top, windows, description, local)

    def _run_pass(
        self,
        work: Work,
        pipeline: Pipeline,
        level: int,
        windows: Sequence[Window],
        description: str,
        local: bool,
    ) -> list[Any]:
        if not windows:
            return []
        with self.bars.bar(description, len(windows)) as advance:
            if not local and self.cluster:
                self.cluster.run(work, pipeline, windows, advance)
                return []
            stages = pipeline.stages[pipeline.stored_below(level) : level]
            shape = max(windows, key=lambda window: window.size).shape
            allowed = tiling.concurrency(pipeline.scene, shape, stages, self.settings, self.device)
            workers = min(allowed, len(windows))
            # Per-pixel stages work on slices too small to share, and round alike only on one thread.
            shared = any(stage.spatial for stage in stages)
            threads = max(min(self.settings.threads, cores()) // workers, 1) if shared else 1
            with torch_threads(threads):
                return in_threads(partial(perform, work, threads, pipeline), windows, workers, advance)

    def _layer(self, pipeline: Pipeline, level: int, scratch: Path | None) -> Layer | None:
        scene, stages = pipeline.scene, pipeline.stages
        known = scene.identity is not None and has_source(stages[:level])
        place = self.settings.device if self.cluster else self.device.type
        identity = scene.identity if known else (self._nonce, id(scene))
        key = fingerprint(identity, pipeline.bands.tolist(), chain_key(stages[:level]), place)
        for_halos = any(stage.spatial for stage in stages[level - 1 :])

        def describe() -> dict[str, Any]:
            shapes = tiling.storage_shapes(self._shape_at(pipeline, level), for_halos, self._planned_for)
            unit, chunks = (list(map(min, shape, scene.grid.shape)) for shape in shapes)
            channels, dtype = count_channels(stages[:level], len(pipeline.bands)), stages[level - 1].precision
            size = scene.grid.whole.size * (channels + 1) * np.dtype(dtype).itemsize
            layout = {"channels": channels, "dtype": dtype, "unit": unit, "chunks": chunks}
            return {"what": stages[level - 1].name, "scene": scene.name, "bytes": size, "layout": layout}

        for _ in range(2):
            if not (self.cache and known and (entry := self.cache.claim(key, describe))):
                break
            try:
                return _open_layer(entry.folder, scene, **entry.record["layout"])
            except (DamagedLayer, ValueError, TypeError, KeyError):
                self.cache.discard(key)
        if not for_halos:
            return None
        layout = describe()["layout"]
        folder = (scratch or self._temporary.path) / fingerprint(key, layout)
        return replace(_open_layer(folder, scene, **layout), temporary=not scratch)


def _open_layer(
    folder: Path, scene: Scene, channels: int, dtype: str, unit: list[int], chunks: list[int]
) -> Layer:
    layer = Layer(folder, scene.grid, channels, dtype, (unit[0], unit[1]), (chunks[0], chunks[1]))
    layer.prepare()
    return layer


def fill_unit(level: int, pipeline: Pipeline, unit: Window) -> None:
    if pipeline.layers[level].missing(unit):
        pipeline.fill(level, unit)


@torch.inference_mode()
def count_channels(stages: Chain, bands: int) -> int:
    """The width of the stages' output, found by running them on a small tile."""
    levels, valid = [torch.ones(32, 32, bands)], torch.ones(32, 32, dtype=torch.bool)
    for level, stage in enumerate(stages):
        levels.append(call(stage, levels[-1], valid, levels[spectra_level(stages[:level])]))
    return levels[-1].shape[-1]
