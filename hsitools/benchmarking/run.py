"""`hsitools benchmark`: every method on every split with every seed."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from hsitools.accuracy.classes import Accuracy
from hsitools.benchmarking.entrants import Entrant, entrants_of
from hsitools.benchmarking.results import BASELINE, Benchmark, Row, Run, suffix_of_table
from hsitools.benchmarking.splits import ALL, Split, nearest
from hsitools.contract.method import take_options
from hsitools.engine.progress import Bars
from hsitools.errors import HsiError, OptionError
from hsitools.fitting.options import FitOptions
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.io.labels.pixels import KnownLabels
from hsitools.io.labels.training import Labels, read_labels
from hsitools.io.scenes.inputs import Inputs
from hsitools.io.scenes.nodata import valid_pixels
from hsitools.wording import counted, some

USUAL_SPLITS = ("10%", "10 per class", "halves")

Mapped = tuple[np.ndarray, tuple[str, ...]]
"""A map's value at each labelled pixel, and the notes of its fit."""


def benchmark(
    scene: Any,
    truth: Any,
    methods: Any,
    *,
    splits: Any = None,
    seeds: int | Iterable[int] = 5,
    buffer: int = 4,
    label_field: str | None = None,
    min_cover: float | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Benchmark:
    """Compare methods on a scene: the mean and standard deviation of OA, AA and kappa, over seeds.

    With one seed, every method gets the same training and test pixels. A method that fails has an `error`
    in its row, and the others go on.

    Args:
        scene: A path, a cube, or any DataArray with bands.
        truth: Labels in any form that training takes.
        methods: A list of methods as `fit` takes them, or of pairs such as `("svm", {"spatial": True})`.
            In a dict, the keys name the rows.
        splits: Any of: a share of each class, "10%" or 0.1; a count for each class, 10; "halves" and
            "regions", which are spatially disjoint; and "all", on which only clustering is scored. By
            default "10%", 10 and "halves"; or "all", if every method clusters.
        seeds: How many, counted from 0; or the seeds themselves. Each draws the split and starts the method.
        buffer: In a disjoint split, pixels up to this far from a training pixel are not scored.
        label_field: The truth's field or variable that holds the class.
        min_cover: The share of a pixel that its class must cover, as in training.
        output: A .csv, .md or .json file to write.
        overwrite: Replace that file if it exists.
        **options: Input, fit and running options for every method: `bands="1-100"`, `clusters=20`.
    """
    entrants = entrants_of(methods, options)
    ways, numbers = _splits(splits, entrants), _seeds(seeds)
    take_options(FitOptions, {"label_field": label_field, "min_cover": min_cover})
    if not isinstance(buffer, Integral) or buffer < 0:
        raise OptionError(f"--buffer must be a whole number of pixels, at least 0, not {buffer!r}.")
    if "clusters" in options and not any(entrant.clusters for entrant in entrants):
        raise OptionError("None of these methods finds clusters. Leave out --clusters.")
    if output is not None:
        suffix_of_table(output)

    opened = Inputs.take(dict(options)).open(scene)
    valid = [partial(valid_pixels, opened)]
    labels = read_labels(
        truth, [opened.grid], label_field, most=sys.maxsize // 4, valid=valid, min_cover=min_cover
    )
    if output is not None:
        check_output(output, overwrite, [*opened.files, *labels.files])

    trial = Trial(scene, labels, [*opened.notes, *labels.notes])
    # A split with nothing to test is refused before anything is fitted.
    for way in ways:
        trial.check(way, numbers, buffer)
    rows = {
        way: {e: Row(way.name, e.name) for e in entrants if e.clusters or way.name != ALL} for way in ways
    }
    baselines = {way: Row(way.name, BASELINE) for way in ways if way.name != ALL}
    steps = len(numbers) * sum(map(len, rows.values()))
    with Bars(options.get("progress", True)).bar("Benchmark", steps) as advance:
        for seed in numbers:
            trial.clustered.clear()
            for way in ways:
                train, test = way.divide(labels, seed, buffer)
                if way in baselines:
                    baselines[way].runs.append(trial.scored(seed, nearest(labels, train)[1], train, test))
                for entrant, row in rows[way].items():
                    trial.add_run(row, entrant, seed, train, test)
                    advance()

    table = [row for way in ways for row in (*rows[way].values(), baselines.get(way)) if row]
    result = Benchmark(table, list(labels.legend.names), numbers, trial.notes)
    if output is not None:
        result.write(output, overwrite)
    return result


@dataclass
class Trial:
    """A scene and its truth, on which methods are fitted and scored."""

    scene: Any
    truth: Labels
    notes: list[str]
    clustered: dict[Entrant, Mapped] = field(default_factory=dict)
    """What the seed in hand gave. Clusters do not depend on the split."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def check(self, split: Split, seeds: list[int], buffer: int) -> None:
        """Say which classes a split treats unlike the others. Raises if it leaves nothing to score."""
        names, sizes = np.array(self.truth.legend.names), np.bincount(self.truth.classes)
        untested = np.zeros(len(names), bool)
        for seed in seeds:
            tested = self.truth.classes[split.divide(self.truth, seed, buffer)[1]]
            if not len(tested):
                raise HsiError(
                    f"The split {split.name} leaves no pixel of {self.truth.name} to test on. Choose another "
                    "--split, or for a disjoint one a smaller --buffer."
                )
            untested |= np.bincount(tested, minlength=len(names)) == 0
        if split.count and (small := names[sizes <= split.count].tolist()):
            self.note(
                f"{split.name}: classes with no more pixels than that train on half: {some(small, 20)}."
            )
        if untested.any():
            lacking = some(names[untested].tolist(), 20)
            self.note(
                f"{split.name}: classes that train, but with some or all seeds have no test pixel: {lacking}."
            )

    def add_run(self, row: Row, entrant: Entrant, seed: int, train: np.ndarray, test: np.ndarray) -> None:
        if row.error:
            return
        try:
            values, notes = self.clustered.get(entrant) or self.mapped(entrant, seed, train)
        except Exception as error:
            # Anybody's method may take part, and its fault must not cost the others' hours.
            row.error = str(error) if isinstance(error, HsiError) else f"{type(error).__name__}: {error}"
            self.note(f"{entrant.name} failed on {row.split} with seed {seed}: {row.error}")
            return
        if entrant.clusters:
            self.clustered[entrant] = values, notes
            classes, train = self.matched(values, test), np.zeros_like(train)
            self.note(
                "Clusters were found without labels, and matched one to one with the test pixels' classes."
            )
        else:
            known = self.truth.legend.values
            classes = np.where(np.isin(values, known), np.searchsorted(known, values), len(known))
        row.runs.append(self.scored(seed, classes, train, test, notes))

    def mapped(self, entrant: Entrant, seed: int, train: np.ndarray) -> Mapped:
        truth = self.truth
        teacher: KnownLabels | int = len(truth.legend.entries)
        if not entrant.clusters:
            teacher = KnownLabels(truth.name, truth.take(train), truth.legend)
        model = entrant.fit(self.scene, seed, teacher)
        if dropped := list(model.account["dropped_bands"]):
            self.note(f"Left out as bad, {counted(len(dropped), 'band')}: {some(dropped, 20)}.")
        notes = (*model.account.get("labels", {}).get("notes", ()), *model.account["notes"])
        return entrant.predict(model, self.scene, truth), notes

    def matched(self, values: np.ndarray, test: np.ndarray) -> np.ndarray:
        """The class of each pixel's cluster, so that most test pixels agree. A spare cluster has none."""
        from scipy.optimize import linear_sum_assignment

        count = len(self.truth.legend.entries)
        table = np.zeros((count, int(values.max()) + 1), np.int64)
        np.add.at(table, (self.truth.classes[test], values[test]), 1)
        tested = np.flatnonzero(table.sum(1))
        classes, clusters = linear_sum_assignment(table[tested, 1:], maximize=True)
        partners = np.full(table.shape[1], count)
        partners[clusters + 1] = tested[classes]
        return partners[values]

    def scored(
        self, seed: int, classes: np.ndarray, train: np.ndarray, test: np.ndarray, notes: tuple[str, ...] = ()
    ) -> Run:
        accuracy = Accuracy.of(
            self.truth.classes[test], classes[test], [*self.truth.legend.names, "no class"]
        )
        return Run(seed, accuracy, int(train.sum()), notes)


def _splits(given: Any, entrants: list[Entrant]) -> list[Split]:
    listed: list[Any]
    listed = [given] if isinstance(given, str | float | Integral) else list(() if given is None else given)
    learners = [entrant.name for entrant in entrants if not entrant.clusters]
    splits = list(dict.fromkeys(map(Split.parse, listed or (USUAL_SPLITS if learners else [ALL]))))
    if learners and Split(ALL) in splits and (len(splits) == 1 or len(learners) == len(entrants)):
        raise OptionError(
            f"The split {ALL} leaves {learners[0]} nothing to train on: it is for clustering. "
            "Give another --split, such as 10%."
        )
    return splits


def _seeds(given: Any) -> list[int]:
    seeds = (
        list(given) if isinstance(given, Iterable) else range(given) if isinstance(given, Integral) else []
    )
    if not seeds:
        raise OptionError(f"--seeds must be a whole number, at least 1, not {given!r}.")
    return list(dict.fromkeys(take_options(FitOptions, {"seed": seed}).seed for seed in seeds))
