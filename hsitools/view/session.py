"""All that the user has chosen and made. It lives in the server, so a page can be reloaded at any time."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from hsitools.errors import HsiError
from hsitools.io.files.file import is_local, redact
from hsitools.io.scenes.open import open_scene
from hsitools.legend import UNCLASSIFIED
from hsitools.maps.table import measure_classes
from hsitools.view import looks
from hsitools.view.drawing import Drawing
from hsitools.view.folder import Folder
from hsitools.view.layers import ClassLayer, Layer, open_layer
from hsitools.view.mosaic import Tiles
from hsitools.view.run import Run
from hsitools.view.spectra import ClassSpectra, Matcher, Spectra, Spectrum
from hsitools.view.viewport import Viewport

log = logging.getLogger("hsitools")


class Message(NamedTuple):
    text: str = ""
    kind: Literal["note", "busy", "done", "error"] = "note"


class Question(NamedTuple):
    """Whether to replace these files, and what to do if so."""

    names: list[str]
    then: Callable[[], None]


class Session:
    """Pages change it through `attempt` and `later`, and are told of every change through `listeners`.

    Attributes:
        source: The path or cube that is viewed, and `options` the input options that it was given.
        layers: The maps that were opened or made, by name. `layer` is the one on top of the scene.
        alone: The value of the class that was picked, to be seen alone.
        pixel: The spectrum that was clicked, and `value` what the layer has there.
        matcher: The `library` on the scene's bands; `unmatched` says why it cannot be had.
        settings: What else the pages' controls are set to, by name.
        command: What repeats the last result.
    """

    def __init__(self, source: Any, map: Any = None, library: Any = None, **options: Any) -> None:
        self.source, self.options = (
            source,
            {key: value for key, value in options.items() if value is not None},
        )
        self.scene = open_scene(source, **self.options)
        self.stem = (Path(self.scene.name).stem if _is_path(source) or self.scene.files else "") or "cube"
        self.folder, self.tiles, self.spectra = Folder(Path.cwd(), self.stem), Tiles(), Spectra(self.scene)
        self.presets = looks.presets(self.scene)
        self.look = looks.of_bands(self.scene, *next(iter(self.presets.items())))
        self.viewport: Viewport | None = None
        self.settings: dict[str, Any] = {}
        self.layers: dict[str, Layer] = {}
        self.layer: Layer | None = None
        self.class_spectra: dict[Layer, ClassSpectra] = {}
        self.alone: int | None = None
        self.pixel: Spectrum | None = None
        self.value = float("nan")
        self.collected: tuple[Spectrum, ...] = ()
        self.saved_spectra: tuple[Spectrum, ...] = self.collected
        self.drawing = Drawing(self.scene.grid)
        self.matcher: Matcher | None = None
        self.unmatched = ""
        self.run: Run | None = None
        self.message, self.command = Message(" ".join(self.scene.notes)), ""
        self.question: Question | None = None
        self.listeners: set[Callable[[], None]] = set()
        self._quick, self._slow = ThreadPoolExecutor(1), ThreadPoolExecutor(2)
        self._studied: set[Layer | None] = set()
        self._started = threading.Event()
        self.library = None
        if library is not None:
            from hsitools.io.libraries.open import read_library

            self.library = read_library(library)
        if map is not None:
            self.add_layer(self._name_of(map), map)

    @property
    def inputs(self) -> list[str]:
        """The files that are in use, and so are never written."""
        layers = [layer for layer in self.layers.values() if layer is self.layer or layer.unsaved]
        readers: list[Any] = [self.scene, *layers, *filter(None, [self.library])]
        return [file for reader in readers for file in reader.files]

    @property
    def classes(self) -> ClassLayer | None:
        return self.layer if isinstance(self.layer, ClassLayer) else None

    @property
    def focus(self) -> int | None:
        """The class of the clicked pixel, or else the one that was picked."""
        if self.pixel is None or (classes := self.classes) is None:
            return self.alone
        return int(self.value) if self.value in classes.rows else None

    def maps_in_folder(self) -> list[str]:
        own = {Path(file).name for file in self.scene.files if Path(file).parent == self.folder.path}
        return [name for name in self.folder.listing((".tif", ".tiff")) if name not in own]

    def classes_to_draw(self) -> dict[str, str]:
        """The colours of the classes that were drawn, and then of those that the map has names for."""
        entries = self.classes.legend.entries if self.classes else ()
        unnamed = [(UNCLASSIFIED, str(entry.value), f"Cluster {entry.value}") for entry in entries]
        named = {e.name: e.color for e, blank in zip(entries, unnamed, strict=True) if e.name not in blank}
        return self.drawing.colors | {name: named[name] for name in named if name not in self.drawing.colors}

    def attempt(self, action: Callable[[], object]) -> None:
        """Do something, and show its error if it has one."""
        try:
            action()
        except Exception as error:
            self.fail(error)
        else:
            self.changed()

    def later(self, action: Callable[[], object], quick: bool = False) -> None:
        """`attempt` in another thread. Quick actions keep their order, and never wait for slow ones."""
        (self._quick if quick else self._slow).submit(self.attempt, action)

    def fail(self, error: Exception) -> None:
        if not isinstance(error, HsiError | OSError):
            log.error(f"The viewer met {error!r}", exc_info=error)
        self.say(str(error) if isinstance(error, HsiError | OSError) else repr(error), "error")

    def say(self, text: str = "", kind: Literal["note", "busy", "done", "error"] = "note") -> None:
        self.message = Message(text, kind)
        self.changed()

    def changed(self) -> None:
        for listener in list(self.listeners):
            listener()

    def start(self) -> None:
        """Begin what can wait until the first picture is on its way."""
        if not self._started.is_set():
            self._started.set()
            self._study(self.layer)
            self.later(self.spectra.sample)
            self.later(self._place_library)
        self.changed()

    def close(self) -> None:
        if self.run:
            self.run.stop()
        for pool in (self._quick, self._slow):
            pool.shutdown(wait=False, cancel_futures=True)

    def show_bands(self, kind: looks.Kind, bands: Sequence[int]) -> None:
        self.look = looks.of_bands(self.scene, kind, bands)

    def show_index(self, formula: str) -> None:
        self.look = looks.of_formula(self.scene, formula)
        self.say(" ".join(self.look.notes))

    def add_layer(
        self, name: str, source: Any, result: dict[str, Any] | None = None, command: str = ""
    ) -> None:
        # A notebook may change its folder meanwhile.
        here = self.folder.path / source if _is_path(source) and is_local(os.fspath(source)) else source
        layer = open_layer(name, here if _is_path(here) and Path(here).exists() else source, self.scene.grid)
        if layer.notes:
            self.say(" ".join(layer.notes))
        layer.source, layer.result, layer.command = source, result or {}, command
        for part in (result.get("labels") or {}, result, *result["scenes"]) if result else ():
            layer.notes += part.get("notes") or []
        self.layers = self.layers | {name: layer}
        self.show_layer(name)

    def show_layer(self, name: str | None) -> None:
        """One that is open, or a file of the working folder. One that was replaced is opened again."""
        layer = None if name is None else self.layers.get(name)
        if name is not None and (layer is None or (layer.replaced and not layer.unsaved)):
            self.add_layer(name, layer.source if layer else name)
            return
        self.alone, self.value, self.layer = None, float("nan"), layer
        self.command = (layer and layer.command) or self.command
        self.read_value()
        if self._started.is_set():
            self._study(self.layer)

    def pick(self, value: int | None) -> None:
        self.alone = value if self.classes and value in self.classes.rows else None
        self.pixel = None if self.alone else self.pixel

    def probe(self, row: int, column: int) -> None:
        """Read the pixel that was clicked. A click beside the scene forgets the last."""
        inside = 0 <= row < self.scene.grid.height and 0 <= column < self.scene.grid.width
        pixel = self.spectra.at(row, column) if inside else None
        self.value, self.pixel = self._value_at(pixel), pixel

    def read_value(self) -> None:
        self.value = self._value_at(self.pixel)

    def collect(self, name: str) -> None:
        if (pixel := self.pixel) is None or np.isnan(pixel.values).all():
            raise HsiError("Click a pixel that has a spectrum first.")
        self.collected += (pixel._replace(name=name.strip() or f"row {pixel.row} column {pixel.column}"),)

    def _value_at(self, pixel: Spectrum | None) -> float:
        return self.layer.at(pixel.row, pixel.column) if self.layer and pixel else float("nan")

    def _study(self, layer: Layer | None) -> None:
        """Count the pixels of a map's classes, and find their mean spectra."""
        if isinstance(layer, ClassLayer) and layer not in self._studied:
            self._studied.add(layer)
            self.later(
                lambda: layer.measures.update({row["value"]: row for row in measure_classes(layer.map)})
            )
            self.later(lambda: self.class_spectra.update({layer: self.spectra.of_classes(layer, self.tiles)}))

    def _name_of(self, map: Any) -> str:
        """As the folder's listing has it; otherwise a name that hides no file of the folder."""
        if not _is_path(map):
            return "map"
        if (path := Path(redact(map)).absolute()).parent in (self.folder.path, self.folder.runs):
            return self.folder.short(path)
        return str(path) if (self.folder.path / path.name).exists() else path.name

    def _place_library(self) -> None:
        if self.library:
            try:
                self.matcher = Matcher(self.library, self.scene)
            except HsiError as error:
                self.unmatched = str(error)
                raise


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)
