"""Fits that have no targets to learn or to be validated on."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from hsitools.contract.task import TASKS
from hsitools.engine.decision import Choice, winners
from hsitools.errors import HsiError, OptionError
from hsitools.fitting.calling import Fitted, call_method, spatial_context
from hsitools.fitting.data import FitData
from hsitools.fitting.recipe import Recipe
from hsitools.io.scenes.survey import SAMPLE
from hsitools.legend import Legend
from hsitools.models.classes import Classes


def discover(recipe: Recipe, data: FitData) -> Fitted:
    """Clusters are numbered by falling size, whichever way the fit began, unless it gives its own classes."""
    count, noun = recipe.clusters, "endmembers" if TASKS[recipe.method.task].endmembers else "clusters"
    if count == "auto" and noun == "endmembers":
        raise OptionError(
            f"{recipe.method.name} cannot choose how many endmembers there are. Give -k a number, and raise "
            "it until the residual shows no more materials."
        )
    if count:
        _require_distinct(data, count if isinstance(count, int) else 2, noun)
    context = spatial_context(recipe, replace(data, clusters=count if isinstance(count, int) else 0))
    data = data.behind(context)
    if count == "auto":
        from hsitools.fitting.cluster_count import choose_clusters

        count, scores = choose_clusters(data)
        data.note(f"Chose {count} clusters. Scores: " + ", ".join(f"{k}: {s:.3f}" for k, s in scores.items()))
    data = replace(data, clusters=int(count or 0))
    stages, output = call_method(recipe, data)
    if output is None and data.classes:
        output = Classes(Legend.build(range(1, data.classes + 1), data.library().class_names))
    elif output is None:
        chosen = winners(data.sample(SAMPLE, [*stages, Choice()]))
        sizes = np.bincount(chosen.cpu().numpy(), minlength=data.clusters)
        if empty := int((sizes == 0).sum()):
            logging.getLogger("hsitools").warning(
                f"{recipe.method.name} left {empty} of {count} clusters empty in the sample."
            )
        legend = Legend.build(range(1, data.clusters + 1), clusters=True)
        output = Classes(legend, np.argsort(-sizes, kind="stable").tolist())
    return context + stages, output


def _require_distinct(data: FitData, count: int, noun: str) -> None:
    distinct = set()
    for pixel in data.sample(SAMPLE).cpu().numpy():
        distinct.add(pixel.tobytes())
        if len(distinct) == count:
            return
    raise HsiError(f"There are more {noun} ({count}) than distinct pixels ({len(distinct)}). Lower -k.")
