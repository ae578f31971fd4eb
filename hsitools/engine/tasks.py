"""Hands tasks to Dask: its threads on this machine, or the workers of a cluster."""

from __future__ import annotations

import dataclasses
import pickle
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

import dask.local
import dask.threaded
from dask.task_spec import Task

from hsitools.engine.chain import Chain
from hsitools.engine.device import working
from hsitools.engine.machine import keep_freed_memory
from hsitools.engine.pipeline import Pipeline
from hsitools.errors import HsiError
from hsitools.grid import Window
from hsitools.io.files.sharing import keeping_files_open

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")
Work = Callable[[Pipeline, Window], Any]


@keeping_files_open()
def in_threads(
    function: Callable[[Any], Result],
    items: Sequence[Any],
    workers: int,
    advance: Callable[[], None] = lambda: None,
) -> list[Result]:
    """`function` of each item, on Dask's threaded scheduler. No task is still running when this ends."""
    # Dask orders equal tasks by their keys as text, last first. These go through a file front to back.
    keys = [f"tile-{len(items) - index:09}" for index in range(len(items))]
    graph = {key: Task(key, partial(function, item)) for key, item in zip(keys, items, strict=True)}
    callbacks = [(None, None, None, lambda *_: advance(), None)]
    if min(workers, len(items)) <= 1:
        return list(dask.local.get_sync(graph, keys, callbacks=callbacks))
    with ThreadPoolExecutor(workers) as pool:
        return list(dask.threaded.get(graph, keys, pool=pool, callbacks=callbacks))


def perform(work: Work, threads: int, pipeline: Pipeline, window: Window) -> Any:
    """One task."""
    keep_freed_memory()
    with working(pipeline.device, threads):
        return work(pipeline, window)


class Cluster:
    """A `dask.distributed` cluster whose workers see the same files as this process."""

    def __init__(self, client: Client, ours: bool) -> None:
        self.client, self._ours = client, ours
        self._sent: tuple[Chain, Any] | None = None

    @classmethod
    def find(cls, address: str | None) -> Cluster | None:
        """The cluster at `address`, else that of the active Client, else None."""
        if address is None and "distributed" not in sys.modules:
            return None
        try:
            import distributed
        except ImportError:
            raise HsiError("--scheduler needs dask.distributed: pip install 'dask[distributed]'") from None
        if address is None:
            try:
                return cls(distributed.default_client(), ours=False)
            except ValueError:
                return None
        try:
            return cls(distributed.Client(address, set_as_default=False, timeout=10), ours=True)
        except (OSError, ValueError) as error:
            raise HsiError(f"No Dask scheduler answers at {address}: {error}. Check --scheduler.") from error

    def run(
        self, work: Work, pipeline: Pipeline, windows: Sequence[Window], advance: Callable[[], None]
    ) -> None:
        """The stages are one node of the graph, kept across scenes, so each worker fetches them once."""
        import cloudpickle
        from distributed import KilledWorker, as_completed

        client = self.client
        if self._sent is None or self._sent[0] is not pipeline.stages:
            blob = cloudpickle.dumps(pipeline.stages)
            self._sent = pipeline.stages, client.submit(bytes, blob, pure=False)
        bare = dataclasses.replace(pipeline, stages=[], _placed={})
        job = client.submit(cloudpickle.loads, cloudpickle.dumps((work, bare)), pure=False)
        futures = client.map(_perform_remotely, windows, job=job, stages=self._sent[1], pure=False)
        try:
            for future in as_completed(futures, loop=client.loop):
                future.result()
                advance()
        except KilledWorker as error:
            raise HsiError("Workers keep dying on one tile. Give them more memory, and run again.") from error
        finally:
            client.cancel(futures)

    def close(self) -> None:
        self._sent = None
        if self._ours:
            self.client.close()


def _perform_remotely(window: Window, job: tuple[Work, Pipeline], stages: bytes) -> None:
    perform(job[0], 1, dataclasses.replace(job[1], stages=_unpickled(stages)), window)


@lru_cache(maxsize=2)
def _unpickled(stages: bytes) -> Chain:
    """The stages travel as bytes, since Dask's own way with torch modules skips their `__setstate__`."""
    return pickle.loads(stages)
