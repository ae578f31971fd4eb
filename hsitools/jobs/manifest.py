"""An output folder's record of which map came from which scene."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hsitools.errors import HsiError
from hsitools.identity import file_digest
from hsitools.io.files.atomic import check_output, replacing
from hsitools.io.rasters.write import map_files
from hsitools.jobs.outputs import stamp_on
from hsitools.jobs.recovery import recover
from hsitools.jobs.resume import locked

FORMAT = 1
FILES = ("output", "confidence", "memberships", "report", "model")


class Manifest:
    """`manifest.json`, as one method sees it. Runs may share it: each changes only its own entries."""

    def __init__(self, folder: Path, method: str) -> None:
        self.folder, self.method = folder, method
        self.entries: dict[str, dict[str, Any]] = {}
        self._names: dict[str, str] = {}
        self.path = folder / "manifest.json"
        self.model = folder / f"{method}.model"
        self.mosaic = folder / f"{method}_mosaic.vrt"
        check_output(self.path, overwrite=True)
        recorded = self._read()
        self._load(recorded)
        written = [folder / entry[key] for entry in recorded for key in FILES if key in entry]
        written += [self.path, self.model, self.mosaic] if recorded else []
        self.own_files = {os.path.abspath(file) for path in written for file in map_files(path)}  # noqa: PTH100
        """What earlier runs wrote, which a pattern such as `*.tif` may now match."""

    def reserve(self, place: str, names: Iterable[str] = ()) -> Path:
        """The scene's map: the one it had before, else the first of `names` that no other scene has."""
        if place not in self._names:
            taken = {name.casefold() for name in self._names.values()}
            self._names[place] = next(name for name in names if name.casefold() not in taken)
        return self.folder / Path(self._names[place]).name

    def maps(self) -> dict[str, Path]:
        """The maps that are there, by their scenes."""
        return {place: path for place in self.entries if (path := self.reserve(place)).exists()}

    def other_maps(self, meaning: str | None) -> dict[str, Path]:
        """Those of them that hsitools made with another model or legend."""
        stamps = {place: stamp_on(path) for place, path in self.maps().items()}
        return {
            place: self.reserve(place) for place, s in stamps.items() if s and s.partition("-")[0] != meaning
        }

    def holds_untouched(self, place: str) -> bool:
        """Whether `place` is a file whose map is as hsitools wrote it, or has since been deleted."""
        path, written = self.reserve(place), self.entries.get(place, {}).get("sha256")
        return (
            Path(place).exists()
            and written is not None
            and (not path.exists() or file_digest(path) == written)
        )

    def refresh(self) -> None:
        """Take in what other runs have recorded, and forget the names that were only reserved."""
        self._names = {}
        self._load(self._read())

    def complete(self) -> None:
        """Record the maps that a killed run finished and left unrecorded."""
        found = {place: recover(self.entries[place], path) for place, path in self.maps().items()}
        if any(found.values()):
            with self.editing():
                for place in found.keys() & self.entries.keys():
                    self.entries[place] |= found[place]

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Give the block `entries` as they are on disk, with no other run at work on them, and save them."""
        with locked(self.folder / ".manifest.json.partial", self.path, wait=True):
            recorded = self._read()
            self._load(recorded)
            yield
            others = [entry for entry in recorded if entry["method"] != self.method]
            content = {"hsitools_manifest": FORMAT, "scenes": [*others, *self.entries.values()]}
            with replacing(self.path) as temporary:
                temporary.write_text(json.dumps(content, indent=2), encoding="utf-8")

    def enter(self, place: str, summary: dict[str, Any]) -> None:
        """Note a scene's outcome, while `editing`."""
        earlier = {key: value for key, value in self.entries.get(place, {}).items() if key != "error"}
        if summary["status"] == "done":
            # The figures are the new map's alone. Files that this run left alone are still there.
            earlier = {key: value for key, value in earlier.items() if key in (*FILES, "sha256")}
        files = {key: Path(summary[key]).name for key in FILES if key in summary}
        self.entries[place] = earlier | summary | files | {"method": self.method, "source": place}
        if Path(place).exists():
            # On Windows there is no way from one drive to another.
            with suppress(ValueError):
                self.entries[place]["relative"] = Path(os.path.relpath(place, self.folder)).as_posix()

    def update_mosaic(self, meaning: str) -> None:
        from hsitools.maps.mosaic import write_mosaic

        maps = [path for path in self.maps().values() if stamp_on(path).startswith(meaning)]
        # With no such map, nothing in the folder has changed, and the old mosaic still holds.
        if maps and not (len(maps) > 1 and write_mosaic(maps, self.mosaic)):
            self.remove_mosaic()

    def remove_mosaic(self) -> None:
        for file in map_files(self.mosaic):
            file.unlink(missing_ok=True)

    def _load(self, recorded: list[dict[str, Any]]) -> None:
        self.entries = {self._place(entry): entry for entry in recorded if entry["method"] == self.method}
        self._names |= {place: entry["output"] for place, entry in self.entries.items()}

    def _place(self, entry: dict[str, Any]) -> str:
        """Where the scene is now: the folder may have been moved along with its scenes, or without them."""
        moved = os.path.abspath(self.folder / entry.get("relative", ""))  # noqa: PTH100
        return moved if "relative" in entry and Path(moved).exists() else entry["source"]

    def _read(self) -> list[dict[str, Any]]:
        if not self.path.exists():
            return []
        with suppress(ValueError, KeyError, TypeError):
            content = json.loads(self.path.read_bytes())
            whole = all({"source", "method", "output"} <= set(entry) for entry in content["scenes"])
            if content["hsitools_manifest"] == FORMAT and whole:
                return content["scenes"]
        raise HsiError(
            f"{self.path} is not a manifest that hsitools wrote. Move it, or choose another folder."
        )
