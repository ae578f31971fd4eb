"""`hsitools run` and `hsitools apply`: where the model comes from, and where it is kept."""

from __future__ import annotations

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsitools.contract.method import Method
from hsitools.contract.task import TASKS
from hsitools.errors import HsiError, OptionError
from hsitools.fitting.fit import fit_model
from hsitools.fitting.gather import UnreadableScene
from hsitools.fitting.recipe import Recipe
from hsitools.fitting.unsaved import UnsavedModel
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.io.files.sharing import move
from hsitools.io.scenes.inputs import Inputs
from hsitools.jobs.batch import Target
from hsitools.jobs.job import Job, start_job
from hsitools.jobs.naming import changes_classes, check_legend, made_all
from hsitools.jobs.outputs import stamp_on
from hsitools.jobs.resume import work_key, workspace
from hsitools.models.classes import Classes
from hsitools.models.model import Model, load_model
from hsitools.paths import local_path
from hsitools.scene import Scene

if TYPE_CHECKING:
    from hsitools.jobs.endmembers import EndmemberFile


def run(
    method: str | Method | Any,
    scenes: Any,
    output: PathLike | None = None,
    *,
    per_scene: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Fit a method and map the scenes, as `hsitools run` does. Returns what its `--json` prints.

    With one scene and an output file, a failure raises `HsiError`. With an output folder, a scene that
    fails gets the status "failed" and the others go on.

    Args:
        method: An installed method's name, a `Method` of your own, or a scikit-learn estimator.
        scenes: A path, a cube, any DataArray with bands, or a list of these.
        output: The map; for several scenes, a folder. By default the current folder.
        per_scene: Fit a model for each scene, instead of one for all.
        **options: The command's other options, as keywords: `clusters=12`, `overwrite=True`,
            `report="report.html"`, `validate=False`, `cache=False`.
    """
    recipe = Recipe.take(method, options)
    endmember_file = options.pop("endmembers", None) if TASKS[recipe.method.task].endmembers else None
    with start_job(recipe.method.name, scenes, output, recipe.inputs, options, recipe.files) as job:
        endmembers = None
        if endmember_file is not None:
            from hsitools.jobs.endmembers import EndmemberFile

            endmembers = EndmemberFile(local_path(endmember_file), job)
            endmembers.check_name(per_scene)
        if (manifest := job.batch.manifest) and not per_scene:
            summary = job.finish(_run_campaign(job, recipe, manifest.model, endmembers), manifest.model)
        else:
            summary = _run_each(job, recipe, endmembers)
        return summary | ({"endmembers": str(endmembers.path)} if endmembers and endmembers.current else {})


def apply(
    model: Model | PathLike, scenes: Any, output: PathLike | None = None, **options: Any
) -> dict[str, Any]:
    """Map scenes with a fitted model or a model file, as `hsitools apply` does. Otherwise as `run`."""
    path, fitted = (None, model) if isinstance(model, Model) else (local_path(model), load_model(model))
    files = [str(path)] if path else []
    with start_job(fitted.method, scenes, output, Inputs.take(options), options, files) as job:
        job.applied, job.keeps_model = True, False
        if job.batch.manifest is None:
            job.map(fitted, job.batch.pending(), again=job.overwrite)
        else:
            key = work_key(job.meaning(fitted), fitted.stages)
            with workspace(job.batch.manifest.model, key, wait=True) as space:
                job.batch.catch_up()
                job.map_folder(fitted, again=job.overwrite and not space.resumed)
                space.supersedes = job.wrote
        return job.finish(fitted, path)


def _run_each(job: Job, recipe: Recipe, endmembers: EndmemberFile | None) -> dict[str, Any]:
    """A model for each scene."""
    if job.legend and recipe.clusters and len(job.batch.targets) > 1 and changes_classes(job.legend):
        raise OptionError(
            "With --per-scene each scene has clusters of its own, which one --legend cannot name. "
            "Leave out --per-scene, or give each map its own table with `hsitools relabel`."
        )
    if job.batch.manifest:
        job.batch.catch_up(claim=True)
    for target, scene in job.batch.pending():
        path = target.outputs.map.with_suffix(".model")
        with job.batch.attempting(target):
            model = _run_alone(job, recipe, target, scene, path, endmembers)
    if job.batch.manifest:
        return job.finish(None, None)
    return job.finish(model, None if isinstance(model, UnsavedModel) else path)


def _run_alone(
    job: Job, recipe: Recipe, target: Target, scene: Scene, path: Path, endmembers: EndmemberFile | None
) -> Model:
    """One scene with a model of its own, which waits in the workspace until the map is complete."""
    key = recipe.fit_key([scene], job.engine.device)
    # A legend names the clusters of the model that is there, which a second fit might number otherwise.
    kept = (not job.overwrite or job.legend is not None) and stamp_on(path) == key
    # Only what no later step could get round: which outputs may be replaced depends on the model.
    target.outputs.check(True, job.files)
    with workspace(path, key) as space:
        job.engine.scratch, draft = space.folder, space.folder / "draft.model"
        if kept or stamp_on(draft) == key:
            model = load_model(path if kept else draft)
        else:
            target.outputs.check(job.overwrite, job.files)
            check_output(path, job.overwrite, job.files)
            model = fit_model(job.engine, recipe, [scene], key)
            if not isinstance(model, UnsavedModel):
                model.save(draft, overwrite=True)
        check_legend(job.legend, model, [] if kept else [target.outputs.map])
        if endmembers:
            endmembers.check(model)
        job.map(model, [(target, scene)], again=job.overwrite)
        space.supersedes = target.result["status"] == "done"
        if target.result["status"] == "done" and isinstance(model, UnsavedModel):
            # The model of the map that was replaced would pass for this one's.
            path.unlink(missing_ok=True)
        elif target.result["status"] != "failed":
            target.result["model"] = str(path)
            if not kept:
                move(draft, path)
            if endmembers:
                endmembers.write(model)
    return model


def _run_campaign(job: Job, recipe: Recipe, path: Path, endmembers: EndmemberFile | None) -> Model | None:
    """Many scenes with one model, which the folder keeps for the scenes that come later."""
    if not (scenes := [scene for _, scene in job.batch.pending()]):
        return None
    key = recipe.fit_key(scenes, job.engine.device)
    with workspace(path, key, wait=True) as space:
        job.batch.catch_up()
        if model := _model_to_keep(job, recipe, path, key if space.resumed else None):
            job.applied = not any(scene.identity in model.account["unlike"] for scene in scenes)
            if endmembers:
                endmembers.check(model)
        else:
            check_output(path, True, job.files)
            job.refuse_other_maps(None)
            job.engine.scratch = space.folder
            model, job.engine.scratch = _fit_on_readable(job, recipe, key), None
            if model:
                check_legend(
                    job.legend, model, [*job.folder_maps, *(t.outputs.map for t in job.batch.targets)]
                )
                if endmembers:
                    endmembers.check(model)
                model.save(path, overwrite=True)
        if model:
            job.map_folder(model, again=job.overwrite and not space.resumed)
            if endmembers:
                endmembers.write(model)
        space.supersedes = job.wrote
    return model


def _model_to_keep(job: Job, recipe: Recipe, path: Path, resumed_key: str | None) -> Model | None:
    """The folder's model, unless there is none or --overwrite asks for a new fit."""
    if not path.exists():
        return None
    if not job.overwrite or stamp_on(path) == resumed_key:
        if (model := load_model(path)).recipe != recipe.key:
            raise HsiError(
                f"{path} was fitted with other options or labels. Use --overwrite to fit again and remake "
                "every map, or choose another folder."
            )
        return model
    # A model that cannot be read is simply replaced.
    with suppress(HsiError):
        if (model := load_model(path)).recipe == recipe.key and _is_about_the_legend(job, recipe, model):
            logging.getLogger("hsitools").warning(f"{path} is kept, so that each class keeps its meaning.")
            return model
    return None


def _is_about_the_legend(job: Job, recipe: Recipe, model: Model) -> bool:
    """Whether the command names the clusters of the folder's maps, or changes their legend."""
    assert job.batch.manifest is not None
    if not isinstance(model.output, Classes):
        return False
    names_clusters = job.legend is not None and recipe.clusters is not None
    changed = names_clusters or bool(job.batch.manifest.other_maps(job.meaning(model)))
    return changed and made_all(model, job.folder_maps)


def _fit_on_readable(job: Job, recipe: Recipe, key: str) -> Model | None:
    """A scene whose damage shows only during the fit fails, and the fit starts again without it."""
    while pending := {scene: target for target, scene in job.batch.pending()}:
        try:
            return fit_model(job.engine, recipe, list(pending), key)
        except UnreadableScene as error:
            job.batch.fail(pending.pop(error.scene), error)
            # The fit on the rest must not pass for the fit on all.
            key = recipe.fit_key(list(pending), job.engine.device)
    return None
