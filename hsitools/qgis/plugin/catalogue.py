"""The commands that hsitools offers. It is asked again only once its installation has changed."""

from __future__ import annotations

import json
import os
import sys
import time
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from .command import Command, Failure, Parameter
from .program import Program

FOLDER, FILE, FORMAT = "hsitools", "catalogue.json", 1
PATIENCE = 30
"""Seconds that hsitools has to describe itself, while QGIS waits."""


@dataclass(frozen=True)
class Catalogue:
    """`program` described these commands, when its files had these times of `changes`."""

    commands: list[Command]
    program: str
    changes: dict[str, int | None]

    @classmethod
    def of(cls, commands: list[Command], paths: Iterable[str]) -> Catalogue:
        return cls(commands, sys.executable, _changes(paths))

    @classmethod
    def from_json(cls, text: bytes) -> Catalogue:
        stored = json.loads(text)
        if stored.pop("format") != FORMAT:
            raise Failure(
                "This plugin is of another version of hsitools. Run `hsitools qgis-plugin`, and install that."
            )
        for command in stored["commands"]:
            command["parameters"] = [Parameter(**parameter) for parameter in command["parameters"]]
        return cls(**{**stored, "commands": [Command(**command) for command in stored["commands"]]})

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    def refreshed(self, program: Program, file: Path) -> Catalogue:
        """Itself if it is up to date. Otherwise a new one, which is kept in `file` if that can be written."""
        if self.program == program.path and self.changes == _changes(self.changes):
            return self
        deadline = time.monotonic() + PATIENCE
        with TemporaryDirectory() as folder:
            plugin = Path(folder, "plugin.zip")
            if (
                program.run(["qgis-plugin", f"--output={plugin}"], lambda: time.monotonic() > deadline)
                is None
            ):
                raise Failure(f"hsitools did not list its methods within {PATIENCE} s.")
            with zipfile.ZipFile(plugin) as archive:
                new = replace(self.from_json(archive.read(f"{FOLDER}/{FILE}")), program=program.path)
        # Several processes of QGIS may start at once.
        draft = file.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            draft.write_text(new.to_json(), "utf-8")
            draft.replace(file)
        return new


def _changes(paths: Iterable[str]) -> dict[str, int | None]:
    changes: dict[str, int | None] = dict.fromkeys(paths)
    for path in changes:
        with suppress(OSError):
            changes[path] = Path(path).stat().st_mtime_ns
    return changes
