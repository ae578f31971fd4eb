"""The scenes of one command: where each one's map goes, and how each one fared."""

from __future__ import annotations

import logging
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hsitools.errors import HsiError, OptionError
from hsitools.identity import fingerprint
from hsitools.io.files.atomic import PathLike
from hsitools.io.files.file import redact
from hsitools.io.scenes.inputs import Inputs
from hsitools.jobs.manifest import Manifest
from hsitools.jobs.outputs import Outputs
from hsitools.paths import expanded, local_path
from hsitools.scene import Scene

RECORDING_SHARE = 0.02
"""How much of a run's time may go into its manifest, which for 1,000 scenes is slow to write."""


@dataclass(eq=False)
class Target:
    """One scene of a command. `place` tells it from every other: for a file, its absolute path."""

    name: str
    place: str
    outputs: Outputs = field(init=False)
    scene: Scene | None = None
    result: dict[str, Any] = field(default_factory=lambda: {"status": "pending"})

    def summary(self) -> dict[str, Any]:
        files = {"output" if name == "map" else name: str(path) for name, path in self.outputs.paths.items()}
        return {"input": self.name, **files, "tiles_total": 0, "tiles_reused": 0, **self.result}


class Batch:
    """With one scene and a file to write, any error ends the job. With a folder, it ends only that scene."""

    def __init__(
        self,
        method: str,
        sources: Sequence[Any],
        inputs: Inputs,
        output: PathLike | None,
        extras: dict[str, Path],
    ) -> None:
        self.method, self.inputs, self.extras = method, inputs, extras
        self.targets: list[Target] = []
        self.manifest: Manifest | None = None
        self._recorded: dict[str, dict[str, Any]] = {}
        self._next_record = 0.0
        self._output = local_path(output) if output else None
        if output and self._output and (os.fspath(output).endswith(("/", os.sep)) or self._output.is_dir()):
            self.manifest = Manifest(self._output, method)
        elif len(sources) > 1:
            if self._output and self._output.suffix.lower() in (".tif", ".tiff"):
                raise OptionError(f"With several scenes, --output is a folder, not the file {output}.")
            self.manifest = Manifest(self._output or Path(), method)
        for source in sources:
            self._add(expanded(source))
        if not self.targets:
            raise HsiError("Every file named is an output of an earlier run. Name the scenes.")

    @property
    def files(self) -> list[str]:
        return [file for target in self.targets if target.scene for file in target.scene.files]

    def pending(self) -> list[tuple[Target, Scene]]:
        return [(t, t.scene) for t in self.targets if t.scene and t.result["status"] == "pending"]

    def include_earlier_scenes(self, meaning: str) -> None:
        """Add the scenes whose maps in the folder mean something else, so that a new model remakes them."""
        assert self.manifest is not None
        named = {target.place for target in self.targets}
        for place, path in self.manifest.other_maps(meaning).items():
            if place in named:
                continue
            if Path(place).exists():
                self._add(place)
            else:
                logging.getLogger("hsitools").warning(
                    f"{path} stays as it is: its scene {place} is not there."
                )

    @contextmanager
    def attempting(self, target: Target) -> Iterator[None]:
        try:
            yield
        except HsiError as error:
            if self.manifest is None or (isinstance(error, OptionError) and target.scene is not None):
                raise
            self.fail(target, error)

    def fail(self, target: Target, error: HsiError) -> None:
        logging.getLogger("hsitools").warning(f"{target.name} failed: {error}")
        target.result = {"status": "failed", "error": str(error)}

    def catch_up(self, claim: bool = False) -> None:
        """Take in what other runs did in the folder since the batch began, or before they were killed.

        With `claim`, put the new maps' names in the manifest at once, for runs that work alongside.
        """
        assert self.manifest is not None
        with self.manifest.editing() if claim else nullcontext():
            self.manifest.refresh()
            for target in self.targets:
                self._name_outputs(target)
                if claim and target.place not in self.manifest.entries:
                    self.manifest.enter(target.place, target.summary())
        self.manifest.complete()

    def record(self, targets: Iterable[Target]) -> None:
        """Bring these scenes' entries in the manifest up to date."""
        summaries = {target.place: target.summary() for target in targets}
        news = {
            place: summary for place, summary in summaries.items() if summary != self._recorded.get(place)
        }
        if self.manifest and news:
            with self.manifest.editing():
                for place, summary in news.items():
                    self.manifest.enter(place, summary)
            self._recorded |= news

    def record_progress(self, targets: Iterable[Target]) -> None:
        """As `record`, unless that was done a moment ago. What a kill then leaves out, `catch_up` finds."""
        if (began := time.monotonic()) >= self._next_record:
            self.record(targets)
            self._next_record = began + (time.monotonic() - began) / RECORDING_SHARE

    def _add(self, source: Any) -> None:
        """Open a scene and name its outputs, unless it is in the batch already or is an earlier output."""
        is_path = isinstance(source, str | os.PathLike)
        name = redact(source if is_path else getattr(source, "encoding", {}).get("source", "scene"))
        target = Target(name, os.path.abspath(name) if Path(name).exists() else name)  # noqa: PTH100
        if is_path and self.manifest and target.place in self.manifest.own_files:
            return
        with self.attempting(target):
            target.scene = self.inputs.open(source)
        if scene := target.scene:
            if any(
                other.scene and scene.identity and other.scene.identity == scene.identity
                for other in self.targets
            ):
                return
            if name.lower().endswith(".hdr"):
                # A header and its data file are one scene, whichever is named.
                target.place = next((file for file in scene.files if file != target.place), target.place)
            if not is_path and not scene.identity:
                target.place += f" (an array on the grid {fingerprint(scene.grid)[:8]})"
        while any(other.place == target.place for other in self.targets):
            if is_path and Path(name).exists():
                return
            # Arrays on one grid, or URLs that differ in their queries alone.
            target.place += "+"
        self._name_outputs(target)
        self.targets.append(target)

    def _name_outputs(self, target: Target) -> None:
        if self.manifest is None:
            target.outputs = Outputs(self._output or Path(next(self._names(target))), **self.extras)
        else:
            path = self.manifest.reserve(target.place, self._names(target))
            extras = {key: path.with_name(f"{path.stem}_{file.name}") for key, file in self.extras.items()}
            target.outputs = Outputs(path, **extras)

    def _names(self, target: Target) -> Iterator[str]:
        """The map's name; then, for when that is taken, with the scene's folder, and with a hash."""
        name = Path(target.name).name or Path(target.place).name
        stem = re.sub(r"\.[A-Za-z]\w*$", "", name.removesuffix(".hdr"))
        if os.name == "nt":
            # A URL or a subdataset may have them in its name, and a file may not.
            stem = re.sub(r'[<>:"|?*]', "_", stem)
        yield f"{stem}_{self.method}.tif"
        if Path(target.place).exists():
            yield f"{Path(target.place).parent.name}_{stem}_{self.method}.tif"
        yield f"{stem}_{fingerprint(target.place)[:8]}_{self.method}.tif"
