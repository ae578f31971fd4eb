"""The methods of a benchmark, each with its options and the name of its rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.contract.method import Method, describe_options
from hsitools.contract.registry import registry
from hsitools.contract.task import TASKS
from hsitools.engine.settings import take_settings
from hsitools.errors import HsiError, OptionError, flag
from hsitools.fitting.estimators import as_method, parameters
from hsitools.fitting.fit import fit
from hsitools.fitting.recipe import Recipe
from hsitools.io.files.file import redact
from hsitools.io.scenes.inputs import Inputs, name_of
from hsitools.models.classes import Classes

if TYPE_CHECKING:
    from hsitools.io.labels.pixels import KnownLabels, Pixels
    from hsitools.models.model import Model

FIXED = {
    "labels": "the labels come from the truth",
    "library": "methods learn from the truth",
    "seed": "--seeds sets it",
    "validate": "the splits take its place",
}
SHARED = ("label_field", "min_cover", "mask", "nodata", "keep_fill", "variable", "crs")
"""Options that decide which pixels are scored, and so cannot differ between methods."""


@dataclass(frozen=True, eq=False)
class Entrant:
    """A method with all its `options`, under the `name` that the table gives it."""

    name: str
    method: Method
    options: dict[str, Any]

    @classmethod
    def of(cls, given: Any, common: dict[str, Any], name: str | None = None) -> Entrant:
        """From a method as `fit` takes it, or a pair of that and its options. Every option is checked now."""
        method, own = given if _is_pair(given) else (given, {})
        title = None
        if isinstance(method, str):
            method = registry().method(method)
        elif not isinstance(method, Method):
            method, title = as_method(method), parameters(method)
        if method.task not in ("cluster", "classify"):
            raise OptionError(
                f"{method.name} {TASKS[method.task].summary}, and a benchmark compares methods that find "
                "clusters or learn classes. Score its map with `hsitools evaluate`."
            )
        # A method's own option takes the place of the core's of the same name.
        declared = {option.name for option in describe_options(method.options)}
        for key in ({*common, *own} & FIXED.keys()) - declared:
            raise OptionError(f"Leave out {flag(key)}: in a benchmark {FIXED[key]}.")
        for key in (own.keys() & SHARED) - declared:
            raise OptionError(
                f"{flag(key)} decides which pixels are scored. Give it for all methods at once."
            )

        options = {
            key: value for key, value in common.items() if key != "clusters" or method.task == "cluster"
        }
        options |= own
        left = options | ({} if method.task == "cluster" else {"labels": "truth"})
        Recipe.take(method, left)
        take_settings(left)
        return cls(name or " ".join([title or method.name, *_as_flags(own)]), method, options)

    @property
    def clusters(self) -> bool:
        return self.method.task == "cluster"

    def fit(self, scene: Any, seed: int, teacher: KnownLabels | int) -> Model:
        """On some labels; or, for a method that clusters, with nothing but the number of classes."""
        taught = {"clusters": teacher} if self.clusters else {"labels": teacher, "validate": False}
        model = fit(self.method, scene, **(taught | self.options | {"seed": seed, "progress": False}))
        if not isinstance(model.output, Classes):
            raise HsiError(
                f"{self.method.name} gives values, not classes. Score it with `hsitools evaluate`."
            )
        return model

    def predict(self, model: Model, scene: Any, pixels: Pixels) -> np.ndarray:
        """The map's values at these pixels. Only the tiles that hold some are computed."""
        declared = {option.name for option in describe_options(self.method.options)}
        names = {field.name for field in fields(Inputs)} - declared
        inputs = {key: value for key, value in self.options.items() if key in names}
        tiles = model.predict(scene, classify_all=True, **inputs).data
        return tiles.vindex[pixels.rows, pixels.columns].compute()


def entrants_of(methods: Any, common: dict[str, Any]) -> list[Entrant]:
    """From one method, several, or a mapping from the names of rows to methods."""
    if isinstance(methods, Mapping):
        entrants = [Entrant.of(given, common, str(name)) for name, given in methods.items()]
    else:
        # Some of scikit-learn's estimators can be iterated.
        single = isinstance(methods, str) or _is_pair(methods) or hasattr(methods, "fit")
        listed = list(methods) if isinstance(methods, Iterable) and not single else [methods]
        entrants = [Entrant.of(given, common) for given in listed]
    if not entrants:
        raise OptionError("No method was given. Name at least one, such as svm.")
    name, count = Counter(entrant.name for entrant in entrants).most_common(1)[0]
    if count > 1:
        raise OptionError(f"The method {name!r} is given {count} times. Give it once.")
    return entrants


def _is_pair(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping)


def _as_flags(options: Mapping[str, Any]) -> list[str]:
    """As a command line has them. A table is passed on, so a file counts by its name alone."""

    def spelt(key: str, value: Any) -> str:
        if isinstance(value, bool):
            return flag(key if value else f"no_{key}")
        return f"{flag(key)} {redact(value) if isinstance(value, str) else name_of(value)}"

    return [spelt(key, value) for key, value in options.items() if value is not None]
