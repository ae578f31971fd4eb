"""How well a map of classes agrees with the truth, pixel by pixel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.accuracy.independence import without_trained
from hsitools.accuracy.pairing import pair_classes
from hsitools.accuracy.sides import Side, unclassified
from hsitools.errors import HsiError
from hsitools.io.labels.overlay import holds_value, stored_values
from hsitools.io.labels.pixels import LabelSource
from hsitools.io.labels.raster import RasterLabels
from hsitools.io.labels.trained import Trained
from hsitools.io.rasters.legends import read_stored

if TYPE_CHECKING:
    pass

MOST_CLASSES = 5000  # Of the map and the truth together.
MOST_PAIRS = 1_000_000  # Of a map class and a true class that meet.


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy:
    """Figures from a square confusion matrix, as fractions.

    Attributes:
        confusion: Pixels of each true class (row) that were given each class (column).
        names: The class of each row and column. One that is only in the map has an empty row.
    """

    confusion: np.ndarray
    names: tuple[str, ...]

    def __repr__(self) -> str:
        figures = f"oa={self.oa:.4f} aa={self.aa:.4f} kappa={self.kappa:.4f}"
        return f"<{type(self).__name__} {figures} on {self.pixels:,} pixels>"

    @staticmethod
    def of(truth: np.ndarray, predicted: np.ndarray, names: Sequence[str]) -> Accuracy:
        """From two arrays of indexes into `names`."""
        confusion = np.zeros((len(names), len(names)), np.int64)
        np.add.at(confusion, (truth, predicted), 1)
        return Accuracy(confusion, tuple(names))

    @property
    def pixels(self) -> int:
        return int(self.confusion.sum())

    @property
    def oa(self) -> float:
        """Overall accuracy: the share of pixels that are right."""
        return float(self.confusion.trace() / self.pixels)

    @property
    def aa(self) -> float:
        """Average accuracy: the mean producer's accuracy of the classes in the truth."""
        return float(np.nanmean(self.producers))

    @property
    def kappa(self) -> float:
        """Cohen's (OA − chance) / (1 − chance); 0 where chance alone gives every pixel."""
        chance = (self.confusion.sum(0) / self.pixels) @ (self.confusion.sum(1) / self.pixels)
        return float((self.oa - chance) / (1 - chance)) if chance < 1 else 0.0

    @property
    def producers(self) -> np.ndarray:
        """The share of each true class that the map finds (recall); NaN where there is none."""
        with np.errstate(invalid="ignore"):
            return self.confusion.diagonal() / self.confusion.sum(1)

    @property
    def users(self) -> np.ndarray:
        """The share of each mapped class that is right (precision); NaN where there is none."""
        with np.errstate(invalid="ignore"):
            return self.confusion.diagonal() / self.confusion.sum(0)

    def as_dict(self) -> dict[str, Any]:
        producers, users = (
            [None if np.isnan(x) else x for x in xs.tolist()] for xs in (self.producers, self.users)
        )
        classes = zip(self.names, self.confusion.sum(1).tolist(), producers, users, strict=True)
        keys = "name", "pixels", "producers_accuracy", "users_accuracy"
        return {
            "oa": self.oa,
            "aa": self.aa,
            "kappa": self.kappa,
            "pixels": self.pixels,
            "classes": [dict(zip(keys, row, strict=True)) for row in classes],
            "confusion": self.confusion.tolist(),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Accuracy):
    """A map against the truth.

    Attributes:
        nmi: Mutual information of the two labellings, over the mean of their entropies.
        ari: Adjusted Rand index.
        purity: The share of pixels that belong to the commonest true class of their map class.
        match: How map classes were paired with true ones: "clusters", "names", "codes" or "pairs".
        pairs: For each map value on the truth, the index in `names` of the class that it counted as.
        on_nodata: Truth pixels on the map's nodata. They are in no figure.
        truth: What messages call the truth.
        trained_on: Truth pixels on which the map was trained.
        independent: False if those are in the figures: because that was asked for, or there are no others.
        notes: What a user should know about how the truth was read and the classes were paired.
    """

    nmi: float
    ari: float
    purity: float
    match: str
    pairs: dict[int, int]
    on_nodata: int
    truth: str
    trained_on: int
    independent: bool
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        return {
            "kind": "classes",
            **{key: getattr(self, key) for key in ("oa", "aa", "kappa", "nmi", "ari", "purity", "match")},
            **super().as_dict(),
            "pixels_on_nodata": self.on_nodata,
            "pixels_trained_on": self.trained_on,
            "independent": self.independent,
            "pairs": [{"value": value, "class": self.names[index]} for value, index in self.pairs.items()],
            "notes": list(self.notes),
        }


def evaluate_classes(
    labels: Any, reference: LabelSource, match: str | PathLike, keep_trained: bool
) -> Evaluation:
    mapped = RasterLabels(labels)
    trained = Trained.of(read_stored(labels).tags, mapped.band.grid, mapped.name)
    others, seen, on_nodata = count_pairs(mapped, reference, trained)
    independent, notes = without_trained(seen.total(), others.total(), "truth pixel", keep_trained)
    if seen and trained.drawn:
        notes.append(
            "Training drew from more labels than those. The rest are scored, and may flatter the map."
        )
    true_codes, map_codes, counts = tabulate(others if independent else others + seen, mapped, reference)
    truth_side, map_side = Side.of(reference, true_codes), Side.of(mapped, map_codes)
    pairing = pair_classes(truth_side, map_side, counts, match)

    confusion = np.zeros((len(pairing.names),) * 2, np.int64)
    np.add.at(confusion, (pairing.rows[:, None], pairing.columns), counts)
    return Evaluation(
        confusion,
        tuple(pairing.names),
        nmi=normalized_mutual_information(counts),
        ari=adjusted_rand_index(counts),
        purity=float(counts.max(0)[~unclassified(truth_side, map_side)].sum() / counts.sum()),
        match=pairing.match,
        pairs=dict(zip(mapped.stored(map_codes), pairing.columns.tolist(), strict=True)),
        on_nodata=on_nodata,
        truth=reference.name,
        trained_on=seen.total(),
        independent=independent,
        notes=(*reference.notes, *notes, *pairing.warnings),
    )


def count_pairs(
    mapped: RasterLabels, truth: LabelSource, trained: Trained
) -> tuple[Counter[int], Counter[int], int]:
    """Pixels by true code × 2³² + map code: off the trained ones, and on them. Then those on nodata."""
    others: Counter[int] = Counter()
    seen: Counter[int] = Counter()
    on_nodata = 0
    grids = [mapped.band.grid]
    zero = mapped.zero_is_class(lambda: mapped.values_on(grids))
    for found in truth.pixels(grids):
        window = found.window
        flat = (found.rows - window.top) * window.shape[1] + (found.columns - window.left)
        values, shown = (array.take(flat) for array in stored_values(mapped.band, window))
        valid = shown & holds_value(mapped.band, values) & (zero | (values != 0))
        on_nodata += int((~valid).sum())
        inside = trained.within(window).take(flat)
        for pairs, chosen in ((others, valid & ~inside), (seen, valid & inside)):
            keys = found.classes[chosen] << 32 | mapped.numbers(values[chosen])
            pairs.update(dict(zip(*(x.tolist() for x in np.unique(keys, return_counts=True)), strict=True)))
        if len(others) > MOST_PAIRS:
            break
    return others, seen, on_nodata


def tabulate(
    pairs: Counter[int], mapped: RasterLabels, truth: LabelSource
) -> tuple[list[int], list[int], np.ndarray]:
    """The true codes, the map's codes, and the pixels (true, map) of each pair."""
    if not pairs:
        raise HsiError(f"Every pixel that {truth.name} labels is nodata in {mapped.name}.")
    (true_codes, rows), (map_codes, columns) = (
        np.unique(codes, return_inverse=True) for codes in np.divmod(list(pairs), 2**32)
    )
    if len(pairs) > MOST_PAIRS or len(true_codes) + len(map_codes) > MOST_CLASSES:
        raise HsiError(
            f"{mapped.name} has {len(map_codes):,} values and {truth.name} {len(true_codes):,}: "
            "too many for a confusion matrix. Check that both hold classes."
        )
    counts = np.zeros((len(true_codes), len(map_codes)), np.int64)
    counts[rows, columns] = list(pairs.values())
    return true_codes.tolist(), map_codes.tolist(), counts


def normalized_mutual_information(counts: np.ndarray) -> float:
    """2 I(T; M) / (H(T) + H(M)), where I(T; M) = H(T) + H(M) − H(T, M)."""

    def entropy(sizes: np.ndarray) -> float:
        shares = sizes[sizes > 0] / sizes.sum()
        return float(-shares @ np.log(shares))

    apart = entropy(counts.sum(0)) + entropy(counts.sum(1))
    return min(max(2 * (apart - entropy(counts)) / apart, 0.0), 1.0) if apart else 1.0


def adjusted_rand_index(counts: np.ndarray) -> float:
    """Hubert and Arabie's index, in Python's integers: a large map has more pairs than 64 bits hold."""
    both, true, mapped, every = (
        sum(size * (size - 1) // 2 for size in sizes[sizes > 0].tolist())
        for sizes in (counts, counts.sum(1), counts.sum(0), counts.sum(keepdims=True))
    )
    spread = (true + mapped) * every - 2 * true * mapped
    return 2 * (both * every - true * mapped) / spread if spread else 1.0
