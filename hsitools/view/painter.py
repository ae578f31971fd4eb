"""Keeps one page's pictures up to date, in a thread of its own: coarse first, finer after."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsitools.grid import Window
from hsitools.view.coloring import Limits, in_classes, in_colors, limits_of, on_ramp
from hsitools.view.lattice import thinned
from hsitools.view.looks import Look
from hsitools.view.mosaic import Mosaic, Pixels, Tiles, overview

BACKGROUND = (24, 28, 34)
PATIENCE = 0.4
"""Seconds after which an unfinished picture is shown."""
QUIET = 0.06
"""Seconds without a newer wish before a picture is sent, so that a turning wheel does not flood the page."""
READERS = 4


@dataclass(frozen=True)
class Wish:
    """What a page wants to see.

    Attributes:
        window: None if the scene is out of sight.
        palette: The bytes of a class map's RGBA colours; None for a raster of values.
        local: The part of the window that sets the stretch; None for the whole scene.
    """

    look: Look
    window: Window | None
    step: int
    layer: Pixels | None = None
    palette: bytes | None = None
    local: Window | None = None


class Picture(NamedTuple):
    """RGBA (y, x, 4) of every `step`th row and column of a window. `limits` are those of its stretch."""

    rgba: np.ndarray
    window: Window
    step: int
    complete: bool
    limits: Limits | None = None


class Painter:
    """Calls `show` with the pictures that changed: "backdrop", "scene" and "layer", which may be None."""

    def __init__(
        self,
        tiles: Tiles,
        show: Callable[[dict[str, Picture | None]], None],
        fail: Callable[[Exception], None],
    ) -> None:
        self._tiles, self._show, self._fail = tiles, show, fail
        self._wish: Wish | None = None
        self._wake, self._closed = threading.Event(), False
        self._mosaics: dict[str, Mosaic] = {}
        self._shown: dict[str, Hashable] = {}
        threading.Thread(target=self._run, daemon=True).start()

    def want(self, wish: Wish) -> None:
        if wish != self._wish:
            self._wish = wish
            self._wake.set()

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def _run(self) -> None:
        with ThreadPoolExecutor(READERS) as pool:
            while self._wake.wait() and not self._closed:
                self._wake.clear()
                assert self._wish is not None
                try:
                    self._paint(self._wish, pool)
                except Exception as error:
                    self._fail(error)

    def _paint(self, wish: Wish, pool: ThreadPoolExecutor) -> None:
        """Return early if there is a newer wish. What was read stays in the cache."""
        quiet, due = time.monotonic() + QUIET, time.monotonic() + PATIENCE
        self._plan(wish)
        for name, mosaic in self._mosaics.items():
            coarse = name == "backdrop" and bool(mosaic.pending)
            while mosaic.pending:
                mosaic.advance(READERS, pool.map)
                if time.monotonic() > due:
                    self._publish(wish)
                    due = time.monotonic() + PATIENCE
                if self._wake.is_set():
                    return
            if coarse and mosaic.step > wish.step:
                self._publish(wish)
        if not self._wake.wait(max(quiet - time.monotonic(), 0)):
            self._publish(wish)

    def _plan(self, wish: Wish) -> None:
        """The mosaics in the order to read them. Those that are the same as before are kept."""
        scene, layer = wish.look.pixels, wish.layer
        wanted: dict[str, tuple[Pixels | None, Window | None]] = {
            "backdrop": (scene, None),
            "range": (layer if wish.palette is None else None, None),
        }
        if wish.window:
            wanted |= {"layer": (layer, wish.window), "scene": (scene, wish.window)}
        if scene.dense:
            wanted["backdrop"] = wanted.pop("backdrop")
        before, self._mosaics = self._mosaics, {}
        for name, (pixels, window) in wanted.items():
            old = before.get(name)
            if (
                old
                and old.pixels is pixels
                and window in (None, old.window)
                and (not window or old.step == wish.step)
            ):
                self._mosaics[name] = old
            elif pixels and window:
                self._mosaics[name] = Mosaic(self._tiles, pixels, window, wish.step)
            elif pixels:
                self._mosaics[name] = overview(self._tiles, pixels)

    def _publish(self, wish: Wish) -> None:
        changed: dict[str, Picture | None] = {}
        limits: Limits | None = self._limits("backdrop", "scene", wish)
        for name in ("backdrop", "scene", "layer"):
            mosaic = self._mosaics.get(name)
            if name == "layer" and mosaic:
                limits = None if wish.palette else self._limits("range", "layer", wish)
            palette = wish.palette if name == "layer" else None
            key = (mosaic, len(mosaic.pending), limits, palette) if mosaic and mosaic.filled.any() else None
            if key != self._shown.get(name):
                changed[name] = _picture(name, mosaic, limits, wish) if mosaic and key else None
                self._shown[name] = key
        if changed:
            self._show(changed)

    def _limits(self, whole: str, part: str, wish: Wish) -> Limits:
        """From the whole scene, so that colours stay the same in panning, unless that is not read yet."""
        values, fine = self._mosaics[whole].values, self._mosaics.get(part)
        if fine and (wish.local or self._mosaics[whole].pending):
            seen = fine.values[thinned(wish.local or fine.window, fine.step).within(fine.place)]
            values = seen if np.isfinite(seen).any() else values
        return limits_of(values, wish.look.composite if part == "scene" else None)


def _picture(name: str, mosaic: Mosaic, limits: Limits | None, wish: Wish) -> Picture:
    if limits is None:
        rgba = in_classes(mosaic.values[..., 0], np.frombuffer(wish.palette or b"", np.uint8).reshape(-1, 4))
    elif name == "layer" or not wish.look.composite:
        rgba = on_ramp(mosaic.values[..., 0], limits)
    else:
        rgba = in_colors(mosaic.values, limits, wish.look.composite)
    if name == "scene":
        # The coarse backdrop shows where tiles are still to come, but not through nodata.
        rgba[np.nonzero((rgba[..., 3] == 0) & mosaic.filled)] = (*BACKGROUND, 255)
    return Picture(rgba, mosaic.window, mosaic.step, not mosaic.pending, limits)
