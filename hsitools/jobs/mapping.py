"""Maps one scene with a model: tile by tile into the workspace, and from there into the outputs."""

from __future__ import annotations

import logging
import shlex
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from hsitools import __version__
from hsitools.contract.stage import Matcher, Stage
from hsitools.engine.engine import Engine
from hsitools.engine.pipeline import Pipeline
from hsitools.grid import Window
from hsitools.identity import file_digest
from hsitools.io.files.file import redact
from hsitools.io.scenes.inputs import Inputs
from hsitools.io.scenes.nodata import count_fill, met_fill
from hsitools.jobs.finished import compute_tiles
from hsitools.jobs.glance import Glance
from hsitools.jobs.outputs import Stamp
from hsitools.legend import UNCLASSIFIED
from hsitools.maps.open import KEY_TAG
from hsitools.models.classes import Classes
from hsitools.models.compatibility import serve
from hsitools.models.model import Model
from hsitools.models.output import Arrays, Output
from hsitools.scene import Scene
from hsitools.wording import counted, some


@dataclass(frozen=True)
class TileWork:
    """The task for one tile. It gives the arrays called `names`."""

    output: Output
    names: list[str]
    glance: Glance | None

    def __call__(self, pipeline: Pipeline, window: Window) -> Arrays:
        # The glance and the count of fill want the pixels that the stages have just read.
        pipeline = replace(pipeline, scene=replace(pipeline.scene, read=lru_cache(1)(pipeline.scene.read)))
        tile = pipeline.read(pipeline.top, window)
        arrays = self.output.arrays(tile)
        filled = met_fill(pipeline.scene) and not tile.valid.all()
        arrays["fill"] = np.array(count_fill(pipeline.scene, pipeline.bands, window) if filled else 0)
        if self.glance:
            arrays |= self.glance.take(pipeline, window, arrays, tile.valid)
        return {name: arrays[name] for name in self.names}


class Mapper:
    """A model, with the user's edited legend if there is one, ready for any number of scenes."""

    def __init__(
        self,
        engine: Engine,
        model: Model,
        legend_file: Path | None,
        extras: Collection[str],
        inputs: Inputs,
    ) -> None:
        self.engine, self.model, self.output = engine, model, model.output
        self.inputs = inputs
        self.notes: list[str] = []
        rasters = {"map", *extras} - {"report"}
        if legend_file is not None and isinstance(self.output, Classes):
            from hsitools.maps.table import Table

            _, lookup = edits = Table.read(legend_file).edit(self.output.possible)
            if gone := [entry.name for entry in self.output.possible.entries if not lookup[entry.value]]:
                self.notes.append(f"Classes that {legend_file.name} sends to nodata: {some(gone, 20)}.")
            self.output = replace(self.output, edits=edits)
        self.channels = sum(len(self.output.bands(raster)) for raster in rasters)
        # A report can get its few probabilities from the spectra, unless the chain needs more than those.
        if "report" in extras and any(stage.spatial for stage in model.stages):
            rasters.add("confidence")
        self.stages = self.output.chain(model.stages, rasters)

    def map(self, scene: Scene, paths: dict[str, Path], stamp: Stamp, folder: Path) -> dict[str, Any]:
        """Write these of the `Outputs`, reusing the tiles in `folder`. Returns the scene's summary."""
        engine, output = self.engine, self.output
        view, bands, unlike = serve(engine, self.model, scene, self.inputs)
        # Where the model and its features come from the cache, no pixel is screened before the count.
        view.fill.met |= scene.identity in self.model.account.get("filled", ())
        pipeline = engine.pipeline(view, bands, self.stages, scratch=folder, channels=self.channels)
        glance = Glance.of(view, bands, self.model.stages, output) if "report" in paths else None
        names = sorted({"map", "tally", "fill", *paths, *(glance.arrays if glance else ())} - {"report"})
        work = TileWork(output, names, glance)
        finished = compute_tiles(engine, pipeline, work, names, folder, f"Mapping {Path(scene.name).name}")

        (tally, fill), last = finished.totals("tally", "fill"), self.model.stages[-1]
        tags = self.model.tags(scene, self.inputs) | {KEY_TAG: str(stamp)}
        summary = output.write(paths, scene.grid, finished.read, tally, tags)
        summary["fill_pixels"] = int(fill)
        if glance:
            from hsitools.reports.page import write_report

            facts = {"title": Path(scene.name).name, "key": str(stamp), **_history(self.model, scene)}
            facts["notes"] += view.notes
            if isinstance(output, Classes):
                facts["spectra"] = output.references(self.model.stages) | facts["spectra"]
                facts["depths"] = isinstance(last, Matcher) and last.depths
            write_report(paths["report"], glance.report(finished, tally, summary, facts))
        notes = [*self.notes, *_notes(scene, summary, last)]
        for note in notes:
            logging.getLogger("hsitools").info(f"{scene.name}: {note}")
        return {
            "status": "done",
            "tiles_total": len(finished.windows),
            "tiles_reused": finished.reused,
            **({"sha256": file_digest(paths["map"])} if "map" in paths else {}),
            "unlike_training": unlike,
            **summary,
            "notes": [*view.notes, *notes],
        }


def _notes(scene: Scene, summary: dict[str, Any], last: Stage) -> Iterator[str]:
    """What the user should know about this scene's map."""
    if not scene.grid.has_position:
        yield "The scene has no georeferencing, so its map has no position on the ground."
    elif scene.grid.transform is not None and not scene.grid.crs:
        yield "The scene has coordinates but no CRS, and so has its map. --crs gives it one."
    if count := summary["fill_pixels"]:
        yield f"Undeclared fill is nodata at {counted(count, 'pixel')}. If it is ground, use --keep-fill."
    if isinstance(last, Matcher):
        for row in summary["classes"]:
            if row["name"] == UNCLASSIFIED and (count := row["pixels"]):
                yield f"Unclassified at {counted(count, 'pixel')}: {last.unmatched}."
    if share := summary.get("unclassified"):
        amount = f"{share:.2%}" if share >= 1e-4 else "Under 0.01%"
        yield (
            f"{amount} of the pixels are far from all that the labels cover, and are Unclassified. Label "
            "some of them, or use --classify-all."
        )


def _history(model: Model, scene: Scene) -> dict[str, Any]:
    """The `Report` fields that tell how the map was made."""
    program = Path(sys.argv[0])
    command = shlex.join(["hsitools", *map(redact, sys.argv[1:])])
    if "hsitools" not in (program.stem, program.parent.name):
        options = ", ".join(f"{name}={value!r}" for name, value in model.options.items() if value is not None)
        command = f"hsitools.run({model.method!r}, ..., {options})"
    versions = {"hsitools": __version__, model.method: model.version}
    # The accuracy on the training scenes' labels says nothing of another scene's map.
    own = model.was_fitted_on(scene)
    return {
        "spectra": model.account.get("spectra", {}),
        "curves": model.account["curves"],
        "notes": [*model.account.get("labels", {}).get("notes", []), *model.account["notes"]],
        "validation": model.account.get("validation") if own else None,
        "command": command,
        "versions": versions | {name: version(name) for name in ("torch", "numpy", "rasterio")},
    }
