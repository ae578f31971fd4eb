"""`hsitools run` and `hsitools apply`."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from hsitools.errors import HsiError
from hsitools.fitting.fit import fit_model
from hsitools.fitting.recipe import Recipe
from hsitools.io.atomic import PathLike, check_output
from hsitools.io.scene import Scene
from hsitools.jobs.batch import Target
from hsitools.jobs.job import Job, start_job
from hsitools.jobs.manifest import Manifest
from hsitools.jobs.mapping import Mapper
from hsitools.jobs.outputs import stamp_on
from hsitools.jobs.resume import workspace
from hsitools.model import Model, load_model
from hsitools.request import Inputs


def run(
    method: str, scenes: Any, output: PathLike | None = None, *, per_scene: bool = False, **options: Any
) -> dict[str, Any]:
    """Fit a method and map the scenes, as `hsitools run` does. Returns what its `--json` prints.

    With one scene and an output file, a failure raises `HsiError`. With an output folder, a scene that
    fails gets the status "failed" and the others go on.

    Args:
        method: An installed method's name.
        scenes: A path, a cube, any DataArray with bands, or a list of these.
        output: The map; for several scenes, a folder. By default the current folder.
        per_scene: Fit a model for each scene, instead of one for all.
        **options: The command's other options, as keywords: `clusters=12`, `overwrite=True`,
            `report="report.html"`, `validate=False`, `cache=False`.
    """
    recipe = Recipe.take(method, options)
    with start_job(method, scenes, output, recipe.inputs, options, recipe.files) as job:
        manifest = job.batch.manifest
        if manifest and not per_scene:
            return job.summary(_run_campaign(job, recipe, manifest), manifest.model)
        job.open()
        model = None
        for target, scene in job.batch.pending():
            with job.batch.attempting(target):
                model = _run_alone(job, recipe, target, scene)
        return (
            job.summary(None, None)
            if manifest
            else job.summary(model, target.outputs.map.with_suffix(".model"))
        )


def apply(
    model: Model | PathLike, scenes: Any, output: PathLike | None = None, **options: Any
) -> dict[str, Any]:
    """Map scenes with a fitted model or a model file, as `hsitools apply` does. Otherwise as `run`."""
    path, fitted = (None, model) if isinstance(model, Model) else (Path(model), load_model(model))
    with start_job(
        fitted.method, scenes, output, Inputs.take(options), options, [str(path)] if path else []
    ) as job:
        job.open()
        manifest = job.batch.manifest
        with workspace(manifest.model, job.request(fitted.key)) if manifest else nullcontext() as space:
            job.map_all(fitted, again=job.overwrite and not (space and space.resumed))
        return job.summary(fitted, path)


def _run_alone(job: Job, recipe: Recipe, target: Target, scene: Scene) -> Model:
    """One scene with a model of its own, which waits in the workspace until the map is complete."""
    key, path = recipe.fit_key([scene]), target.outputs.map.with_suffix(".model")
    stamp = job.check(target, scene, key)
    ours = stamp_on(path) == key
    check_output(path, job.overwrite or ours, job.files)
    target.result["model"] = str(path)
    if ours and not job.overwrite and target.outputs.up_to_date(stamp):
        target.result["status"] = "up-to-date"
        return load_model(path)
    with workspace(target.outputs.map, str(stamp)) as space:
        draft = space.folder / "fitted.model"
        if stamp_on(draft) == key:
            model = load_model(draft)
        else:
            job.engine.scratch = space.folder
            model = (
                load_model(path)
                if ours and not job.overwrite
                else fit_model(job.engine, recipe, [scene], key)
            )
            model.save(draft, overwrite=True)
        target.result |= Mapper(job.engine, model, job.legend, target.outputs).map(
            scene, target.outputs, stamp, space.folder
        )
        draft.replace(path)
    return model


def _run_campaign(job: Job, recipe: Recipe, manifest: Manifest) -> Model | None:
    """Many scenes with one model, which the folder keeps for the scenes that come later."""
    named = list(job.batch.targets)
    if job.overwrite:
        job.batch.include_earlier_scenes()
    job.open()
    scenes = [scene for target, scene in job.batch.pending() if target in named]
    if not scenes:
        return None
    key = recipe.fit_key(scenes)
    with workspace(manifest.model, key) as space:
        if manifest.model.exists() and (
            not job.overwrite or (space.resumed and stamp_on(manifest.model) == key)
        ):
            model = load_model(manifest.model)
            if model.recipe != recipe.key:
                raise HsiError(
                    f"{manifest.model} was fitted with other options or labels. Use --overwrite to fit again "
                    "and remake every map, or choose another folder."
                )
        else:
            check_output(manifest.model, True, job.files)
            for target, scene in job.batch.pending():
                job.check(target, scene, key)
            job.engine.scratch = space.folder
            model = fit_model(job.engine, recipe, scenes, key)
            model.save(manifest.model, overwrite=True)
        job.map_all(model, again=job.overwrite and not space.resumed)
    return model
