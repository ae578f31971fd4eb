"""The figures of a benchmark, and their tables."""

from __future__ import annotations

import json
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsitools.errors import OptionError
from hsitools.io.files.atomic import PathLike, check_output, replacing
from hsitools.io.files.tables import write_rows
from hsitools.wording import printable

if TYPE_CHECKING:
    from hsitools.accuracy.classes import Accuracy

BASELINE = "nearest label, no spectra"
MEASURES = ("oa", "aa", "kappa")
COLUMNS = ("split", "method", "seeds", *(f"{m}{part}" for m in MEASURES for part in ("", "_sd")), "error")
HEADER = ("Split", "Method", "OA (%)", "AA (%)", "Kappa")
SUFFIXES = (".csv", ".md", ".json")


@dataclass(frozen=True)
class Run:
    """One seed's `accuracy`, how many pixels trained, and what the fit had to say."""

    seed: int
    accuracy: Accuracy
    training_pixels: int
    notes: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            **{measure: getattr(self.accuracy, measure) for measure in MEASURES},
            "training_pixels": self.training_pixels,
            "test_pixels": self.accuracy.pixels,
            "notes": list(self.notes),
        }


@dataclass
class Row:
    """A method on a split: its `runs`, or the `error` that stopped it and then no figure."""

    split: str
    method: str
    runs: list[Run] = field(default_factory=list)
    error: str | None = None

    def spread(self, figure: Callable[[Accuracy], float]) -> tuple[float | None, float | None]:
        """The mean and the sample standard deviation, over the runs that have this figure."""
        values = [] if self.error else [float(figure(run.accuracy)) for run in self.runs]
        values = [value for value in values if value == value]
        return statistics.fmean(values) if values else None, statistics.stdev(values) if values[1:] else None

    def measure(self, name: str) -> tuple[float | None, float | None]:
        """The `spread` of "oa", "aa" or "kappa", as fractions."""
        return self.spread(lambda accuracy: getattr(accuracy, name))

    def record(self) -> list[Any]:
        """A value for each of `COLUMNS`."""
        figures = (value for name in MEASURES for value in self.measure(name))
        return [self.split, self.method, len(self.runs), *figures, self.error]

    def cells(self) -> list[str]:
        """A text for each of `HEADER`."""

        def text(name: str) -> str:
            factor, digits = (1, 3) if name == "kappa" else (100, 2)
            known = [f"{factor * value:.{digits}f}" for value in self.measure(name) if value is not None]
            return " ± ".join(known) or "failed"

        return [self.split, self.method, *map(text, MEASURES)]


@dataclass(frozen=True, repr=False)
class Benchmark:
    """What `benchmark` measured.

    Attributes:
        rows: One for each split and method. A row has `split`, `method`, `runs`, `error` and `measure(name)`.
        classes: The names of the truth's classes.
        seeds: The seeds of each row.
        notes: What was left out or assumed, and what failed.
    """

    rows: list[Row]
    classes: list[str]
    seeds: list[int]
    notes: list[str]

    def __repr__(self) -> str:
        return self.markdown()

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        rows = [
            dict(zip(COLUMNS, row.record(), strict=True))
            | {"classes": [self._of_class(row, index) for index in range(len(self.classes))]}
            | {"runs": [run.as_dict() for run in row.runs]}
            for row in self.rows
        ]
        return {"rows": rows, "seeds": self.seeds, "notes": self.notes}

    def _of_class(self, row: Row, index: int) -> dict[str, Any]:
        mean, sd = row.spread(lambda accuracy: accuracy.producers[index])
        return {"name": self.classes[index], "producers_accuracy": mean, "sd": sd}

    def records(self) -> list[list[Any]]:
        """The rows of the CSV, whose header is `COLUMNS`."""
        return [[round(x, 6) if isinstance(x, float) else x for x in row.record()] for row in self.rows]

    def markdown(self) -> str:
        """The table of means and standard deviations."""
        rows = [
            HEADER,
            ["---", "---", "---:", "---:", "---:"],
            *(map(_escaped, row.cells()) for row in self.rows),
        ]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)

    def write(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a .csv, .md or .json file, whole or not at all."""
        suffix = suffix_of_table(path)
        check_output(path, overwrite)
        if suffix == ".csv":
            write_rows(path, COLUMNS, self.records())
            return
        parts = [self.markdown(), *map(_escaped, self.notes)]
        text = "\n\n".join(parts) if suffix == ".md" else json.dumps(self.as_dict(), indent=2)
        with replacing(path) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")


def suffix_of_table(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise OptionError(f"Cannot tell the format of {path}. End its name in one of {', '.join(SUFFIXES)}.")
    return suffix


def _escaped(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    plain = printable(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", plain)
