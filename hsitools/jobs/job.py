"""What `run` and `apply` share: checking outputs, and mapping a batch of scenes with one model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsitools.engine.engine import Engine
from hsitools.engine.settings import take_settings
from hsitools.errors import HsiError
from hsitools.identity import file_digest, fingerprint
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.io.scenes.inputs import Inputs, as_list
from hsitools.jobs.batch import Batch, Target
from hsitools.jobs.flight_lines import warn_if_clusters_follow_lines, with_lines
from hsitools.jobs.mapping import Mapper
from hsitools.jobs.naming import check_legend, meaning_of
from hsitools.jobs.outputs import Stamp, stamp_on
from hsitools.jobs.resume import work_key, workspace
from hsitools.models.model import Model
from hsitools.paths import local_path
from hsitools.scene import Scene

EXTRAS = ("confidence", "memberships", "report")


@dataclass
class Job:
    """`applied` is true where the model was fitted on other scenes than those of the batch.

    Without `keeps_model` the job never writes a model, not even that of its own folder.
    """

    engine: Engine
    batch: Batch
    overwrite: bool
    legend: Path | None
    other_files: list[str]
    classify_all: bool = False
    applied: bool = False
    keeps_model: bool = True
    notes: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[str]:
        """Every file that the job reads, and so never writes."""
        return [*self.other_files, *self.batch.files]

    @property
    def folder_maps(self) -> list[Path]:
        return list(self.batch.manifest.maps().values()) if self.batch.manifest else []

    @property
    def wrote(self) -> bool:
        return any(target.result["status"] == "done" for target in self.batch.targets)

    def mapping(self, model: Model) -> Model:
        """The model as this job maps with it."""
        return model.classifying_all() if self.classify_all else model

    def meaning(self, model: Model) -> str:
        return meaning_of(self.mapping(model), file_digest(self.legend) if self.legend else None)

    def map(self, model: Model, pending: list[tuple[Target, Scene]], again: bool) -> None:
        """Write the outputs that are not up to date; with `again`, those too. All are checked first."""
        batch, meaning, options, work = self.batch, self.meaning(model), self.batch.inputs.key, []
        files = self.files
        check_legend(self.legend, model)
        levelling = model.levelling_for(batch.inputs)
        mapper = Mapper(self.engine, self.mapping(model), self.legend, batch.extras, batch.inputs)
        for target, scene in pending:
            with batch.attempting(target):
                if not batch.inputs.resample:
                    model.signature.bands.match(scene)
                stamp = Stamp.of(meaning, options, scene)
                if levelling and (line := levelling.find(scene)) and line.level.changes:
                    stamp = replace(stamp, scene=fingerprint(stamp.scene, np.array(line.level).tolist()))
                # A scene that was repaired gets a new map, unless someone has edited the old one.
                repairable = batch.manifest is not None and batch.manifest.holds_untouched(target.place)
                ours = f"{meaning}-{options}" if repairable else str(stamp)
                target.outputs.check(self.overwrite, files, ours)
                paths = {k: p for k, p in target.outputs.paths.items() if again or stamp_on(p) != str(stamp)}
                if paths:
                    work.append((target, scene, paths, stamp))
                else:
                    target.result["status"] = "up-to-date"
        # With a model for each scene, the others' turn is yet to come, and another run may be at them.
        reached = {target for target, _ in pending}
        targets = [t for t in batch.targets if t in reached or t.result["status"] != "pending"]
        batch.record(targets)
        code = work_key(meaning, model.stages) if work else None
        with self.engine.bars.bar("Scenes", len(work)) as advance:
            for target, scene, paths, stamp in work:
                with (
                    batch.attempting(target),
                    workspace(target.outputs.map, fingerprint(code, str(stamp))) as space,
                ):
                    target.result |= mapper.map(scene, paths, stamp, space.folder)
                batch.record_progress(targets)
                advance()

    def map_folder(self, model: Model, again: bool) -> None:
        """As `map`, and so that all the folder's maps mean the same."""
        manifest = self.batch.manifest
        assert manifest is not None
        meaning = self.meaning(model)
        check_legend(self.legend, model)
        self.refuse_other_maps(meaning)
        check_output(manifest.mosaic, self.overwrite or bool(manifest.entries), self.files)
        if self.overwrite:
            self.batch.include_earlier_scenes(meaning)
        joined, self.notes = with_lines(self.engine, model, self.batch)
        if joined is not model and self.keeps_model:
            # For the lines that come later still, and overlap only these.
            joined.save(manifest.model, overwrite=True)
        self.map(joined, self.batch.pending(), again)
        self.batch.record(self.batch.targets)
        manifest.update_mosaic(meaning)
        if self.keeps_model and self.wrote:
            warn_if_clusters_follow_lines(joined, self.batch)

    def refuse_other_maps(self, meaning: str | None) -> None:
        assert self.batch.manifest is not None
        for path in () if self.overwrite else self.batch.manifest.other_maps(meaning).values():
            raise HsiError(
                f"{path} was made with another model or legend. Use --overwrite to remake every map in "
                "that folder, or choose another."
            )

    def finish(self, model: Model | None, path: Path | None) -> dict[str, Any]:
        """Record the outcome, and sum it up."""
        self.batch.record(self.batch.targets)
        scenes = [target.summary() for target in self.batch.targets]
        summary: dict[str, Any] = {
            "method": self.batch.method,
            "model": str(path) if model and path else None,
        }
        if manifest := self.batch.manifest:
            if model is None and self.wrote:
                # Each scene now has a model of its own, and so its own classes.
                manifest.remove_mosaic()
            mosaic = str(manifest.mosaic) if manifest.mosaic.exists() else None
            summary |= {"manifest": str(manifest.path), "mosaic": mosaic}
        if model:
            summary |= {name: model.account.get(name) for name in ("dropped_bands", "notes")}
            summary["notes"] = [*summary["notes"], *self.notes]
            # How well the model did on its own scenes says nothing of how right these maps are.
            summary |= {
                name: None if self.applied else model.account.get(name) for name in ("labels", "validation")
            }
        return summary | {"scenes": scenes}


@contextmanager
def start_job(
    method: str,
    scenes: Any,
    output: PathLike | None,
    inputs: Inputs,
    options: dict[str, Any],
    files: list[str],
) -> Iterator[Job]:
    """Take the options that are left, and read every scene's header."""
    extras = {name: local_path(path) for name in EXTRAS if (path := options.pop(name, None))}
    overwrite, classify_all = (bool(options.pop(name, False)) for name in ("overwrite", "classify_all"))
    legend = None if (table := options.pop("legend", None)) is None else local_path(table)
    if legend is not None and not legend.is_file():
        raise HsiError(f"There is no legend file {legend}. `hsitools legend MAP -o FILE` writes one to edit.")
    with Engine(take_settings(options)) as engine:
        engine.check()
        batch = Batch(method, as_list(scenes), inputs, output, extras)
        yield Job(engine, batch, overwrite, legend, [*files, str(legend)] if legend else files, classify_all)
