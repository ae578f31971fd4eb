"""A session's work, as files in its working folder."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from hsitools.errors import HsiError
from hsitools.io.files.vector_files import journals
from hsitools.io.rasters.write import map_files
from hsitools.maps.relabel import relabel
from hsitools.maps.table import measure_classes, write_table
from hsitools.view.commands import relabel_command
from hsitools.view.drawing import FIELD
from hsitools.view.layers import ClassLayer
from hsitools.view.session import Question, Session
from hsitools.view.spectra import as_library


def save_map(session: Session, name: str, sieve: int = 0, paint: bool = False) -> None:
    """The finished map, and beside it the legend, and any polygons painted on it, that make it again."""
    if (layer := session.classes) is None:
        raise HsiError("There is no map of classes to save. Choose one, find clusters, or train.")
    path, short = session.folder.place(name, (".tif", ".tiff")), session.folder.short
    legend, polygons = path.with_suffix(".csv"), path.with_suffix(".gpkg")
    if paint:
        _require_shapes(session)

    def write() -> None:
        options: dict[str, Any] = {"sieve": sieve} if sieve > 1 else {}
        if paint:
            session.drawing.write(polygons)
            options |= {"paint": polygons, "label_field": FIELD}
        _write_legend(layer, legend)
        if layer.replaced:
            raise HsiError(
                f"{layer.name} has changed since it was opened, so only {short(legend)} was saved. "
                "Choose it again to see it as it is now."
            )
        relabel(layer.origin, legend, output=path, overwrite=True, **options)
        options |= {"paint": short(polygons)} if paint else {}
        session.command = relabel_command(layer.source, short(legend), options | {"output": short(path)})

    written = [path, legend, *[polygons] * paint]
    _save(session, written, [*map_files(path)[1:], *(journals(polygons) if paint else ())], write)


def save_polygons(session: Session, name: str) -> None:
    _require_shapes(session)
    path = session.folder.place(name, (".gpkg",))
    _save(session, [path], list(journals(path)), lambda: session.drawing.write(path))


def save_spectra(session: Session, name: str) -> None:
    from hsitools.io.libraries.write import library_files

    if not session.collected:
        raise HsiError("No spectrum is collected yet. Click a pixel, and then Collect.")
    path, *sidecars = library_files(session.folder.place(name, (".csv", ".sli")))
    _save(session, [path], sidecars, lambda: _write_spectra(session, path))


def rescue(session: Session) -> Iterator[Path]:
    """Write whatever is unsaved, under names that no file has."""

    def unused(stem: str, what: str, suffix: str) -> Path:
        return session.folder.unused(session.folder.path / f"{stem}_unsaved_{what}", suffix)

    if session.drawing.unsaved:
        session.drawing.write(path := unused(session.stem, "labels", ".gpkg"))
        yield path
    if session.collected and session.collected is not session.saved_spectra:
        _write_spectra(session, path := unused(session.stem, "spectra", ".csv"))
        yield path
    for layer in session.layers.values():
        if isinstance(layer, ClassLayer) and layer.unsaved:
            _write_legend(layer, path := unused(Path(layer.name).stem, "legend", ".csv"))
            yield path


def _save(session: Session, files: list[Path], sidecars: list[Path], write: Callable[[], None]) -> None:
    """Write in the background: at once if nothing is in the way, and otherwise if the user agrees."""
    folder, names = session.folder, ", ".join(map(session.folder.short, files))

    def attempt(agreed: list[Path]) -> None:
        with folder.lock:
            existing = folder.in_the_way([*files, *sidecars], session.inputs)
            if not set(existing) <= set(agreed):
                shown = [file for file in existing if file in files] or existing
                session.question = Question(list(map(folder.short, shown)), lambda: begin(existing))
                session.say()
                return
            session.say(f"Saving {names}…", "busy")
            logged = " ".join(_logged(write))
            session.say(f"Saved {names}. {logged}" if logged else f"Saved {names}", "done")

    def begin(agreed: list[Path]) -> None:
        session.question = None
        session.later(lambda: attempt(agreed))

    begin([])


def _logged(action: Callable[[], None]) -> list[str]:
    """Do something, and return what it has logged: nobody watches the terminal."""
    logger, kept, own = logging.getLogger("hsitools"), BufferingHandler(sys.maxsize), threading.get_ident()
    logger.addHandler(kept)
    try:
        action()
    finally:
        logger.removeHandler(kept)
    return [record.getMessage() for record in kept.buffer if record.thread == own]


def _require_shapes(session: Session) -> None:
    if not session.drawing.shapes:
        raise HsiError("No polygon is drawn yet.")


def _write_legend(layer: ClassLayer, path: Path) -> None:
    rows = layer.rows
    shown = {layer.code(v): replace(row, color=layer.color(v) or row.color) for v, row in rows.items()}
    table = [
        row | {"name": shown[row["value"]].name, "color": shown[row["value"]].color}
        for row in layer.measures.values() or measure_classes(layer.map)
    ]
    write_table(layer.map, table, path)
    layer.saved = rows


def _write_spectra(session: Session, path: Path) -> None:
    from hsitools.io.libraries.write import write_library

    collected = session.collected
    write_library(as_library(collected, session.scene), path)
    session.saved_spectra = collected
