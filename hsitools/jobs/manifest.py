"""An output folder's record of which map came from which scene."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hsitools.errors import HsiError
from hsitools.io.atomic import check_output, replacing

FORMAT = 1


class Manifest:
    """`manifest.json`, as one method sees it. The entries of other methods are kept as they are."""

    def __init__(self, folder: Path, method: str) -> None:
        self.folder, self.method = folder, method
        self.path = folder / "manifest.json"
        self.model = folder / f"{method}.model"
        self.mosaic = folder / f"{method}_mosaic.vrt"
        check_output(self.path, overwrite=True)
        self.entries = {entry["source"]: entry for entry in self._read() if entry["method"] == method}
        self._names = {place: entry["output"] for place, entry in self.entries.items()}

    def reserve(self, place: str, names: Iterable[str]) -> Path:
        """The scene's map: the one it had before, else the first of `names` that no other scene has."""
        if place not in self._names:
            taken = {name.casefold() for name in self._names.values()}
            self._names[place] = next(name for name in names if name.casefold() not in taken)
        return self.folder / Path(self._names[place]).name

    def maps(self) -> dict[str, Path]:
        """The maps that are there, by their scenes."""
        return {place: path for place in self.entries if (path := self.reserve(place, ())).exists()}

    def write(self, summaries: dict[str, dict[str, Any]]) -> None:
        for place, summary in summaries.items():
            earlier = self.entries.get(place, {}) if summary["status"] in ("pending", "up-to-date") else {}
            naming = {"source": place, "method": self.method, "output": self._names[place]}
            self.entries[place] = earlier | summary | naming
        with replacing(self.path) as temporary:
            others = [entry for entry in self._read() if entry["method"] != self.method]
            content = {"hsitools_manifest": FORMAT, "scenes": [*others, *self.entries.values()]}
            temporary.write_text(json.dumps(content, indent=2))

    def _read(self) -> list[dict[str, Any]]:
        if not self.path.exists():
            return []
        try:
            content = json.loads(self.path.read_bytes())
            if content["hsitools_manifest"] == FORMAT:
                return [
                    entry
                    for entry in content["scenes"]
                    if all((entry["source"], entry["method"], entry["output"]))
                ]
        except (ValueError, KeyError, TypeError):
            pass
        raise HsiError(
            f"{self.path} is not a manifest that this hsitools wrote. Move it, or choose another folder."
        )
