"""New maps from the page. Each has a number of its own, so that none replaces another."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

from hsitools.contract.registry import registry
from hsitools.contract.task import TaskName
from hsitools.errors import HsiError
from hsitools.view.commands import run_command
from hsitools.view.drawing import FIELD
from hsitools.view.run import Run
from hsitools.view.session import Session

FIRST = ("svm", "forest", "kmeans")
"""The quickest methods of their tasks."""


def methods(task: TaskName) -> list[str]:
    names = [name for name, method in registry().methods.items() if method.task == task]
    return sorted(names, key=lambda name: (FIRST.index(name) if name in FIRST else len(FIRST), name))


def train(session: Session, method: str, spatial: bool = False) -> None:
    """Learn from the polygons, which are saved beside the map."""
    if len({shape.name for shape in session.drawing.shapes}) < 2:
        raise HsiError("Training needs polygons of two classes or more. Draw some first.")
    output = _output(session, method)
    session.drawing.write(labels := output.with_suffix(".gpkg"))
    options = {"labels": session.folder.short(labels), "label_field": FIELD}
    _start(session, method, output, options | ({"spatial": True} if spatial else {}))


def cluster(session: Session, method: str, clusters: int) -> None:
    _start(session, method, _output(session, method), {"clusters": clusters})


def _output(session: Session, method: str) -> Path:
    if session.run:
        raise HsiError(f"{session.run.method} is still running. Wait for it, or stop it.")
    return session.folder.unused(session.folder.runs / method, ".tif")


def _start(session: Session, method: str, output: Path, options: dict[str, Any]) -> None:
    name = session.folder.short(output)
    options = session.options | options | {"output": name}
    session.run = run = Run(session.folder.path, method, session.source, options)
    session.say(f"Running {method}…", "busy")

    def finish() -> None:
        try:
            result = run.result(session.changed)
            session.add_layer(name, name, result, run_command(method, session.source, options))
        finally:
            session.run = None
        session.settings["visible"] = True
        session.say(f"Wrote {name}", "done")

    threading.Thread(target=session.attempt, args=[finish], daemon=True).start()
