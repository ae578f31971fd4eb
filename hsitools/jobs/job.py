"""What `run` and `apply` share: checking outputs, and mapping a batch of scenes with one model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hsitools.engine.engine import Engine
from hsitools.errors import HsiError
from hsitools.fingerprint import file_digest, fingerprint
from hsitools.io.atomic import PathLike, check_output
from hsitools.io.scene import Scene
from hsitools.jobs.batch import Batch, Target
from hsitools.jobs.manifest import Manifest
from hsitools.jobs.mapping import Mapper
from hsitools.jobs.outputs import Stamp, stamp_on
from hsitools.jobs.resume import workspace
from hsitools.model import Model
from hsitools.request import Inputs, as_list, take_settings

EXTRAS = ("confidence", "memberships", "report")


@dataclass
class Job:
    engine: Engine
    batch: Batch
    inputs: Inputs
    overwrite: bool
    legend: Path | None
    files: list[str]
    """Every file that the job reads, and so never writes."""

    def open(self) -> None:
        self.batch.open(self.inputs)
        self.files += self.batch.files

    def request(self, model_key: str) -> str:
        return fingerprint(model_key, self.inputs.described, self.legend and file_digest(self.legend))

    def check(self, target: Target, scene: Scene, model_key: str) -> Stamp:
        """Refuse outputs that cannot be written. In a folder, a repaired scene's own map may be replaced."""
        stamp = Stamp.of(self.request(model_key), scene)
        target.outputs.check(self.overwrite, self.files, stamp.request if self.batch.manifest else str(stamp))
        return stamp

    def map_all(self, model: Model, again: bool) -> None:
        """Map every scene that is not up to date; with `again`, those too."""
        batch, stamps = self.batch, {}
        mapper = Mapper(self.engine, model, self.legend, batch.targets[0].outputs)
        for target, scene in batch.pending():
            with batch.attempting(target):
                model.signature.bands.match(scene)
                stamps[target.place] = self.check(target, scene, model.key)
                if not again and target.outputs.up_to_date(stamps[target.place]):
                    target.result["status"] = "up-to-date"
        if batch.manifest:
            check_output(batch.manifest.mosaic, self.overwrite or bool(batch.manifest.entries), self.files)
        batch.record()
        with (
            self.engine.bars.bar("Scenes", len(batch.pending()))
            if batch.manifest
            else nullcontext() as advance
        ):
            for target, scene in batch.pending():
                stamp = stamps[target.place]
                with batch.attempting(target), workspace(target.outputs.map, str(stamp)) as space:
                    target.result |= mapper.map(scene, target.outputs, stamp, space.folder)
                if advance:
                    advance()
        batch.record()
        if batch.manifest:
            _update_mosaic(batch.manifest, self.request(model.key))

    def summary(self, model: Model | None, path: Path | None) -> dict[str, Any]:
        self.batch.record()
        summary: dict[str, Any] = {
            "method": self.batch.method,
            "model": str(path) if model and path else None,
        }
        if manifest := self.batch.manifest:
            summary |= {
                "manifest": str(manifest.path),
                "mosaic": str(manifest.mosaic) if manifest.mosaic.exists() else None,
            }
        if model:
            summary |= {
                name: model.account.get(name) for name in ("dropped_bands", "notes", "labels", "validation")
            }
        return summary | {"scenes": [target.summary() for target in self.batch.targets]}


@contextmanager
def start_job(
    method: str,
    scenes: Any,
    output: PathLike | None,
    inputs: Inputs,
    options: dict[str, Any],
    files: list[str],
) -> Iterator[Job]:
    extras = {name: options.pop(name, None) for name in EXTRAS}
    overwrite, legend = bool(options.pop("overwrite", False)), options.pop("legend", None)
    if legend is not None and not Path(legend).is_file():
        raise HsiError(f"There is no legend file {legend}. `hsitools legend MAP -o FILE` writes one to edit.")
    with Engine(take_settings(options)) as engine:
        batch = Batch(method, as_list(scenes), output, extras)
        if not engine.cluster:
            engine.device  # noqa: B018
        yield Job(
            engine, batch, inputs, overwrite, legend and Path(legend), [*files, *filter(None, [legend])]
        )


def _update_mosaic(manifest: Manifest, request: str) -> None:
    from hsitools.maps.mosaic import write_mosaic

    maps = [path for path in manifest.maps().values() if stamp_on(path).startswith(request)]
    # With no map of this request, nothing in the folder has changed, and the old mosaic still holds.
    if maps and not (len(maps) > 1 and write_mosaic(maps, manifest.mosaic)):
        manifest.mosaic.unlink(missing_ok=True)
