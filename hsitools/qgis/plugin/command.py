"""A command of hsitools as a dialog sees it, and the arguments that its values become."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal[
    "scene", "raster", "features", "file", "folder", "field", "text", "integer", "number", "flag", "choice",
    "new raster", "new features", "new file",
]  # fmt: skip


class Failure(Exception):
    """An expected failure, with a message for the user."""


@dataclass(frozen=True)
class Parameter:
    """An option or an argument.

    Attributes:
        name: In capitals.
        kinds: The widgets that can give its value. The first has its name.
        flag: How the option is spelt; empty for an argument.
        opposite: The spelling that turns a flag off, if there is one.
        least: The lowest value of a number.
        most: The highest.
        suffixes: Of a file that is written.
    """

    name: str
    label: str
    help: str
    kinds: list[Kind]
    flag: str
    opposite: str
    default: Any
    choices: list[str]
    least: float | None
    most: float | None
    suffixes: list[str]
    required: bool
    repeatable: bool
    advanced: bool

    @property
    def widgets(self) -> dict[str, Kind]:
        """By their names in QGIS, such as LABELS and LABELS_RASTER."""
        first, *others = self.kinds
        return {self.name: first, **{f"{self.name}_{kind.upper()}": kind for kind in others}}

    def options(self, values: Sequence[str]) -> Iterator[str]:
        """A value is joined to its option, so that it may begin with a dash."""
        if self.kinds == ["flag"] or self.opposite:
            for value in values:
                if value.lower() not in ("true", "false"):
                    raise Failure(f"{self.name} must be true or false, not {value!r}.")
                if (wanted := value.lower() == "true") != self.default and (wanted or self.opposite):
                    yield self.flag if wanted else self.opposite
        elif self.default is None or list(values) != str(self.default).split("\n"):
            yield from (f"{self.flag}={value}" for value in values)


@dataclass(frozen=True)
class Command:
    """`words` are what follows `hsitools`, such as "run" and "kmeans"."""

    name: str
    words: list[str]
    group: str
    help: str
    parameters: list[Parameter]

    @property
    def summary(self) -> str:
        return " ".join(self.help.partition("\n\n")[0].split()).rstrip(".")

    def arguments(self, values: Mapping[str, Sequence[str]]) -> list[str]:
        """The command line, from the values of each parameter by its name. Defaults are left out."""
        options: list[str] = []
        arguments: list[str] = []
        for parameter in self.parameters:
            given, names = values.get(parameter.name, ()), " or ".join(parameter.widgets)
            if parameter.required and not given:
                raise Failure(f"{parameter.label} is needed. Give {names}.")
            if len(given) > 1 and not parameter.repeatable:
                raise Failure(f"{parameter.label} takes one value, and has {len(given)}. Give one {names}.")
            if parameter.name == "JSON":
                options += ["--json"] * len(given)
            elif parameter.flag:
                options += parameter.options(given)
            else:
                arguments += given
        return [*self.words, *options, "--", *arguments]
