"""The scenes of one command: where each one's map goes, and how each one fared."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hsitools.errors import HsiError, OptionError
from hsitools.fingerprint import fingerprint
from hsitools.io.atomic import PathLike
from hsitools.io.scene import Scene
from hsitools.io.source import redact
from hsitools.jobs.manifest import Manifest
from hsitools.jobs.outputs import Outputs
from hsitools.request import Inputs


@dataclass(eq=False)
class Target:
    """One scene of a command. `place` tells it from every other, wherever the command is typed."""

    source: Any
    name: str
    place: str
    outputs: Outputs = field(init=False)
    scene: Scene | None = None
    result: dict[str, Any] = field(default_factory=lambda: {"status": "pending"})

    @classmethod
    def of(cls, source: Any, position: int) -> Target:
        if not isinstance(source, str | os.PathLike):
            name = getattr(source, "encoding", {}).get("source", f"scene{position or ''}")
            return cls(source, redact(name), f"array {position}")
        name = redact(source)
        return cls(source, name, os.path.abspath(name) if Path(name).exists() else name)  # noqa: PTH100

    def summary(self) -> dict[str, Any]:
        files = {"output" if name == "map" else name: str(path) for name, path in self.outputs.paths.items()}
        return {"input": self.name, **files, "tiles_total": 0, "tiles_reused": 0, **self.result}


class Batch:
    """With one scene and a file to write, any error ends the job. With a folder, it ends only that scene."""

    def __init__(
        self, method: str, sources: Sequence[Any], output: PathLike | None, extras: dict[str, Any]
    ) -> None:
        self.method = method
        self._extras = {name: Path(path) for name, path in extras.items() if path is not None}
        targets = [Target.of(source, position) for position, source in enumerate(sources)]
        self.targets = list({target.place: target for target in targets}.values())
        self.manifest: Manifest | None = None
        named_folder = output is not None and (
            os.fspath(output).endswith(("/", os.sep)) or Path(output).is_dir()
        )
        if len(sources) == 1 and not named_folder:
            targets[0].outputs = Outputs(Path(output or next(self._names(targets[0]))), **self._extras)
            return
        if output is not None and not named_folder and Path(output).suffix.lower() in (".tif", ".tiff"):
            raise OptionError(f"With several scenes, --output is a folder, not the file {output}.")
        self.manifest = Manifest(Path(output or "."), method)
        for target in self.targets:
            self._name(target, self.manifest)

    def include_earlier_scenes(self) -> None:
        """Add the scenes that the folder holds maps of, so that a new model remakes every one."""
        assert self.manifest is not None
        present = {target.place for target in self.targets}
        for place in [place for place in self.manifest.maps() if place not in present]:
            self.targets.append(target := Target(place, place, place))
            self._name(target, self.manifest)

    def open(self, inputs: Inputs) -> None:
        """Read every header before any work starts."""
        for target in self.targets:
            with self.attempting(target):
                target.scene = inputs.open(target.source)
        # A header and its data file, as `lines/*` gives them, are one scene.
        distinct: dict[object, Target] = {}
        for target in self.targets:
            distinct.setdefault((target.scene and target.scene.identity) or target.place, target)
        self.targets = list(distinct.values())

    def pending(self) -> list[tuple[Target, Scene]]:
        return [(t, t.scene) for t in self.targets if t.scene and t.result["status"] == "pending"]

    @property
    def files(self) -> list[str]:
        return [file for target in self.targets if target.scene for file in target.scene.files]

    @contextmanager
    def attempting(self, target: Target) -> Iterator[None]:
        try:
            yield
        except HsiError as error:
            if self.manifest is None or (isinstance(error, OptionError) and target.scene is not None):
                raise
            logging.getLogger("hsitools").warning(f"{target.name} failed: {error}")
            target.result = {"status": "failed", "error": str(error)}

    def record(self) -> None:
        if self.manifest:
            self.manifest.write({target.place: target.summary() for target in self.targets})

    def _names(self, target: Target) -> Iterator[str]:
        """The map's name; then, for when that is taken, with the scene's folder, and with a hash as well."""
        path = Path(target.place)
        stem = (Path(target.name).name or path.name).removesuffix(".hdr")
        stem = (
            Path(stem).stem
            if Path(stem).suffix[1:].isalnum() and not Path(stem).suffix[1:].isdigit()
            else stem
        )
        for start in (stem, f"{path.parent.name}_{stem}", f"{stem}_{fingerprint(target.place)[:8]}"):
            yield f"{start}_{self.method}.tif"

    def _name(self, target: Target, manifest: Manifest) -> None:
        path = manifest.reserve(target.place, self._names(target))
        extras = {name: path.with_name(f"{path.stem}_{file.name}") for name, file in self._extras.items()}
        target.outputs = Outputs(path, **extras)
