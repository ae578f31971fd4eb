"""How a plugin describes a method and its options."""

from __future__ import annotations

import dataclasses
import math
import numbers
import operator
import os
import pkgutil
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from hsitools.contract.needs import NeededBand
from hsitools.contract.task import TASKS, TaskName
from hsitools.errors import HsiError, OptionError, flag
from hsitools.paths import local_path

if TYPE_CHECKING:
    from hsitools.fitting.data import FitData

Options = TypeVar("Options")

_BOUNDS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}
_KINDS: dict[type, tuple[Any, str]] = {
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a finite number"),
    bool: (bool, "true or false"),
    str: (str, "text"),
    Path: ((str, os.PathLike), "a path"),
}


def option(
    default: Any,
    help: str,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
) -> Any:
    """A field of an options dataclass, with its help text and its range.

    The field's type is `int`, `float`, `bool`, `str`, `Path` or a `Literal`, with or without `| None`.
    One of `tuple[str, ...]` and the like may be given several times, and from Python as one value or a list.
    A field `learning_rate` becomes the option `--learning-rate` and the keyword argument of that name.
    """
    bounds = {"at_least": at_least, "above": above, "at_most": at_most, "below": below}
    limits = {name: bound for name, bound in bounds.items() if bound is not None}
    return dataclasses.field(default=default, metadata={"help": help, "limits": limits})


@dataclass(frozen=True)
class NoOptions:
    """The options of a method that has none."""


@dataclass(frozen=True)
class Method:
    """A method that `hsitools run` can fit.

    Attributes:
        name: What users type after `hsitools run`.
        summary: One line for `--help`.
        task: What it learns from: "cluster" from a number of clusters, "classify" from classes, "regress"
            from measured numbers, "transform" from the scene alone, "match" from a library, and "unmix"
            from a library or a number of endmembers.
        fit: "module:function" of `fit(data, options)`, which returns a list of stages that end in a score
            for each class, or a pair of the stages and their `Classes` or `Values`. Importing that module
            must define every stage. A method that is passed to `hsitools.fit` may give the function itself.
        options: A frozen dataclass whose fields are made with `option`.
        version: Stored in every model and map.
        smooths: Whether it smooths the scene itself, so that `--spatial` has nothing to add.
        needs: Gives, for the options, the bands that it needs: wavelengths in nanometres, or `NeededBand`s.
            Its pixels have just those channels, and its model serves any sensor that has them. A "transform"
            gets NaN for a missing value and takes scenes in any units; other tasks lose such a pixel.
    """

    name: str
    summary: str
    task: TaskName
    fit: str | Callable[[FitData, Any], Any]
    options: type = NoOptions
    version: str = "1"
    smooths: bool = False
    needs: Callable[[Any], Sequence[float | NeededBand]] | None = None

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise HsiError(f"The task of {self.name} must be one of {', '.join(TASKS)}, not {self.task!r}.")

    def needed(self, options: Any) -> list[NeededBand]:
        """The bands that it needs with these options; none if it takes all."""
        needs = self.needs(options) if self.needs else ()
        return [need if isinstance(need, NeededBand) else NeededBand(float(need)) for need in needs]

    def load(self) -> Callable[[FitData, Any], Any]:
        if callable(self.fit):
            return self.fit
        try:
            return pkgutil.resolve_name(self.fit)
        except (ImportError, AttributeError, SyntaxError, ValueError) as error:
            raise HsiError(
                f"The method {self.name} failed to load {self.fit}: {error}. Mend its plugin."
            ) from error


@dataclass(frozen=True)
class Option:
    """One field of an options dataclass, as the command line and validation see it."""

    name: str
    kind: type
    choices: tuple[Any, ...]
    optional: bool
    default: Any
    help: str
    limits: Mapping[str, float]
    repeatable: bool = False

    def check(self, value: Any) -> Any:
        """`value` as the option's own type, or an error that names the option."""
        if self.repeatable:
            values = value if isinstance(value, list | tuple) else [] if value is None else [value]
            return tuple(map(dataclasses.replace(self, repeatable=False).check, values)) or self.default
        if value is None and self.optional:
            return None
        accepted, wanted = _KINDS[self.kind]
        sound = isinstance(value, accepted) and isinstance(value, bool) == (self.kind is bool)
        if self.choices:
            sound, wanted = value in self.choices, "one of " + ", ".join(map(str, self.choices))
        if not sound or (self.kind is float and not math.isfinite(value)):
            raise OptionError(f"{flag(self.name)} must be {wanted}, not {value!r}.")
        for name, bound in self.limits.items():
            if not _BOUNDS[name](value, bound):
                raise OptionError(f"{flag(self.name)} must be {name.replace('_', ' ')} {bound}, not {value}.")
        return local_path(value) if self.kind is Path else self.kind(value)


def describe_options(options: type) -> list[Option]:
    hints = typing.get_type_hints(options)
    described = []
    for field in dataclasses.fields(options):
        hint = hints[field.name]
        if repeatable := typing.get_origin(hint) is tuple and typing.get_args(hint)[1:] == (...,):
            hint = typing.get_args(hint)[0]
        members = (
            typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else [hint]
        )
        kind = next(member for member in members if member is not types.NoneType)
        choices = typing.get_args(kind) if typing.get_origin(kind) is Literal else ()
        kind = type(choices[0]) if choices else kind
        if kind not in _KINDS or field.default is dataclasses.MISSING or (repeatable and kind is bool):
            raise TypeError(f"option {field.name} needs a default, and a simple type instead of {hint}")
        text, limits = field.metadata.get("help", ""), field.metadata.get("limits", {})
        described.append(
            Option(
                field.name, kind, choices, types.NoneType in members, field.default, text, limits, repeatable
            )
        )
    return described


def take_options(options: type[Options], given: dict[str, Any]) -> Options:
    """Remove from `given` the values that belong to the dataclass `options`, check them and build it."""
    own = [option for option in describe_options(options) if option.name in given]
    return options(**{option.name: option.check(given.pop(option.name)) for option in own})
