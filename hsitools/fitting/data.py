"""What a method's `fit` sees. It hides how many scenes there are, and how large."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from hsitools.contract.stage import Stage, patch_radius
from hsitools.engine.chain import Chain, chain_key, copy_to, reach
from hsitools.engine.decision import Choice, winners
from hsitools.engine.engine import Engine, count_channels
from hsitools.engine.pipeline import apply_to_pixels, slice_length
from hsitools.engine.spectra import fill_gaps
from hsitools.errors import HsiError, OptionError
from hsitools.fitting.gather import Patch, read_patches, read_points, scan_tiles
from hsitools.fitting.pool import Pool, shares
from hsitools.identity import fingerprint
from hsitools.io.labels.pixels import Pixels
from hsitools.io.scenes.survey import CELL, SAMPLE, survey
from hsitools.models.file import cached_file, read_stages, write_stages

Value = TypeVar("Value")

PATCH_BYTES = 256 << 20
CONTEXT_PIXELS = 1_500_000
"""About how many pixels, halos included, are computed to sample a stage that has a halo."""


class Labelled(NamedTuple):
    """Training `pixels`, their `classes` from 0, and the polygon or block that each belongs to."""

    pixels: Tensor
    classes: Tensor
    groups: Tensor


class Measured(NamedTuple):
    """One row for each measurement: its mean spectrum, its number, and the plot or block that it is in."""

    pixels: Tensor
    targets: Tensor
    groups: Tensor


class Spectra(NamedTuple):
    """A library: `spectra` (n, band) with NaN at each one's missing bands, and the `names` of all.

    `classes` (n) counts from 0 into `class_names`. Without `--label-field` each spectrum is its own class.
    """

    spectra: Tensor
    names: list[str]
    classes: Tensor
    class_names: list[str]

    @property
    def filled(self) -> Tensor:
        """The spectra, interpolated across their missing bands."""
        return fill_gaps(self.spectra, self.spectra.isnan())


@dataclass(frozen=True, eq=False)
class FitData:
    """The pixels to fit on: float32 tensors on `device`, scaled as the file declares, good bands only.

    Attributes:
        seed: The user's seed. torch's global generator is already seeded with it.
        clusters: How many clusters, or endmembers, the user asks for; 0 for none.
        classes: How many the labels or the library have. In a validation fold, some may have no pixel.
    """

    _engine: Engine
    _pool: Pool
    _key: str | None
    seed: int
    clusters: int = 0
    classes: int = 0
    _labels: Pixels | None = None
    _targets: np.ndarray | None = None
    _chosen: np.ndarray | None = None
    _library: Spectra | None = None
    _ahead: Chain = ()
    _recent: dict[object, Any] = field(default_factory=dict)
    _remembered: dict[str, list[Stage]] = field(default_factory=dict)
    _label_reads: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    spectra: dict[str, list[float | None]] = field(default_factory=dict)

    @property
    def device(self) -> torch.device:
        """Where the pixels are, and where to fit."""
        return self._engine.device

    @property
    def bands(self) -> int:
        """How many of the scenes' bands the fit uses."""
        return len(self._pool.bands.numbers)

    @property
    def channels(self) -> int:
        """The width of a pixel: its bands, or with `--spatial` its smoothed components."""
        return self.sample(1).shape[1] if reach(self._ahead) else self.bands

    @property
    def wavelengths(self) -> np.ndarray | None:
        """Each channel's centre in nanometres; None if unknown, or if the channels are not bands."""
        known = self._pool.bands.wavelengths
        return None if reach(self._ahead) or known is None else np.array(known)

    @property
    def pixels(self) -> int:
        """How many pixels the scenes have, nodata included."""
        return sum(member.scene.grid.whole.size for member in self._pool.members)

    @property
    def fwhm(self) -> np.ndarray | None:
        """Each channel's width in nanometres; None where `wavelengths` is, or if unknown."""
        known = self._pool.bands.fwhm
        return None if self.wavelengths is None or known is None else np.array(known)

    def library(self) -> Spectra:
        """The spectra of `--library`, resampled to the bands of the pixels, and in their units."""
        if self._library is None:
            raise HsiError("This fit has no library. Give its method a task that learns from one.")
        spectra, names, classes, class_names = self._library
        return Spectra(
            self._through(self._chain([]), spectra.to(self.device)),
            names,
            classes.to(self.device),
            class_names,
        )

    def sample(self, n: int, after: Chain = ()) -> Tensor:
        """Up to `n` valid pixels (n, channel) in seeded order, as they come out of the stages `after`."""
        head, tail = self._split(after)
        total = max(n, SAMPLE)
        pixels = self._recall(("sample", chain_key(head), total), lambda: self._draw(head, total))
        return self._through(tail, pixels[:n])

    def patches(self, size: int, n: int, after: Chain = ()) -> list[Patch]:
        """Up to `n` windows of at most `size` × `size`, spread over the scenes, each with a valid pixel.

        Each is a pair: `values` (y, x, channel), zero at nodata, and `valid` (y, x).
        """
        return read_patches(self._engine, self._pool, self._chain(after), size, n)

    def labelled(self, after: Chain = (), size: int = 1) -> Any:
        """The training `pixels` (n, channel), with their `classes` and `groups`, always in the same order.

        Where the labels are numbers, `targets` takes the place of `classes`, and a row is a measurement: a
        plot's pixels are averaged as they come out of the stages `after`.

        With an odd `size` above 1, `pixels` is their neighbourhoods (n, size, size, channel), with zeros at
        nodata and beyond the scene's edge.
        """
        assert self.training is not None, "a clustering method gets no labels"
        self._label_reads.append(radius := patch_radius(size))
        pixels = self._at_labels(*((self._chain(after), []) if size > 1 else self._split(after)), radius)
        classes, groups = (
            torch.from_numpy(part).to(self.device, torch.int64)
            for part in (self.training.classes, self.training.groups)
        )
        if self._targets is None:
            return Labelled(pixels, classes, groups)
        plots, first, plot = np.unique(self.training.classes, return_index=True, return_inverse=True)
        targets = torch.from_numpy(self._targets[plots]).float().to(self.device)
        return Measured(_means(pixels, torch.from_numpy(plot)), targets, groups[first])

    def batches(self, n: int, after: Chain = (), size: int = 1) -> Iterator[Any]:
        """One shuffled pass over what `labelled` gives, `n` pixels or patches at a time.

        Patches that would take more than `PATCH_BYTES` together are read anew, so many at a time.
        """
        assert self.training is not None, "a clustering method gets no labels"
        total, channels = len(self.training.rows), count_channels(copy_to(after, "cpu"), self.channels)
        held = max(PATCH_BYTES // (4 * size**2 * channels * n), 1) * n
        if self._targets is not None:
            # A plot's pixels are averaged, and so read together.
            total = held = len(np.unique(self.training.classes))
        for part in torch.randperm(total).split(held):
            if total > held:
                # As the only labels there are, so that no others are read, and with no memory of them after.
                some = self.training.take(part.numpy())
                found = replace(self, _labels=some, _chosen=None, _recent={}).labelled(after, size)
                part = torch.arange(len(part))
            else:
                found = self.labelled(after, size)
            for batch in part.split(n):
                yield type(found)(*(column[batch] for column in found))

    def scan(
        self, summarise: Callable[[Tensor], Value], merge: Callable[[Value, Value], Value], after: Chain = ()
    ) -> Value:
        """A summary of every valid pixel of the scenes, for what a sample would miss. It costs a full read.

        `summarise` gets some of the pixels (n, channel), as they come out of the stages `after`, and may be
        called in several threads at once. `merge` joins two summaries: sums, say, or the most extreme pixels.
        """
        return reduce(merge, scan_tiles(self._engine, self._pool, self._chain(after), summarise, merge))

    def remember(self, key: str, function: Callable[[], list[Stage]]) -> list[Stage]:
        """The stages that `function` fits without labels, kept across validation folds and runs.

        `key` must cover the options that they depend on. Scenes, seed, clusters and code are covered.
        """

        def compute() -> list[Stage]:
            # Its own generator, so that the rest of the fit is the same whether or not this runs.
            with seeded(self.seed, self.device):
                asked = len(self._label_reads)
                stages = copy_to(function(), "cpu")
            if len(self._label_reads) > asked:
                raise HsiError("A function given to `remember` read labels, which would leak between folds.")
            return stages

        key = fingerprint(self._key, chain_key(self._ahead), self.clusters, key)
        if key not in self._remembered:
            cache = self._engine.cache if self._key else None
            scene = self._pool.members[0].scene.name
            self._remembered[key] = cached_file(
                cache, key, "stages", scene, compute, write_stages, read_stages
            )
        return copy_to(self._remembered[key], self.device)

    def steps(self, n: int, description: str) -> Iterator[int]:
        """`range(n)` with a progress bar."""
        with self._engine.bars.bar(description, n) as advance:
            for step in range(n):
                yield step
                advance()

    def record(self, name: str, value: float | Tensor) -> None:
        """Add a point to a training curve, which the report draws."""
        self.curves.setdefault(name, []).append(float(value.detach() if isinstance(value, Tensor) else value))

    def record_spectrum(self, name: str, spectrum: Tensor) -> None:
        """Keep a spectrum (band) with the model, under the name of its class or band: an endmember, say."""
        gain = self._through(self._chain([]), spectrum.new_ones(1, len(spectrum)))[0] if self._ahead else 1
        self.spectra[name] = [None if math.isnan(value) else value for value in (spectrum / gain).tolist()]

    def note(self, text: str) -> None:
        """Add a line to the run's summary."""
        self.notes.append(text)

    @property
    def training(self) -> Pixels | None:
        if self._labels is None or self._chosen is None:
            return self._labels
        return self._labels.take(self._chosen)

    def behind(self, stages: Chain) -> FitData:
        return replace(self, _ahead=self._chain(stages))

    def subset(self, keep: np.ndarray) -> FitData:
        """Only these of the labelled pixels. What a fit on them notes and records is dropped."""
        chosen = np.flatnonzero(keep) if self._chosen is None else self._chosen[keep]
        return replace(self, _chosen=chosen, notes=[], curves={}, spectra={})

    def read_ahead(self, labels: Pixels) -> np.ndarray:
        """Which of these pixels are valid. Their spectra are kept for when those become the labels."""
        pixels, valid = read_points(self._engine, self._pool, [], labels.places)
        self._recent["labels", chain_key([]), 0] = pixels if valid.all() else pixels[valid]
        return valid

    def classify(self, stages: Chain) -> np.ndarray:
        """The class index that the stages give each labelled pixel."""
        return winners(self.labelled([*stages, Choice()]).pixels).cpu().numpy()

    def unaveraged(self) -> Tensor:
        """Every labelled pixel (n, channel), also where a plot has many."""
        return replace(self, _targets=None).labelled().pixels

    def _chain(self, after: Chain) -> list[Stage]:
        return [*self._ahead, *copy_to(after, "cpu")]

    def _split(self, after: Chain) -> tuple[Chain, Chain]:
        """The stages that need the scene, and those after them, which need nothing but each pixel."""
        stages = self._chain(after)
        needy = (at for at, stage in enumerate(stages, 1) if stage.spatial or stage.wants_spectra)
        end = max(needy, default=0)
        return stages[:end], stages[end:]

    def _draw(self, head: Chain, total: int) -> Tensor:
        members = self._pool.members
        if head:
            side = max(CELL, reach(head))
            count = int(np.clip(CONTEXT_PIXELS // (side + 2 * reach(head)) ** 2, 32, total // CELL**2))
            if self.pixels <= count * (side + 2 * reach(head)) ** 2:
                side = max(max(member.scene.grid.shape) for member in members)
            patches = read_patches(self._engine, self._pool, head, side, max(count, len(members)))
            parts = [values[valid] for values, valid in patches]
        else:
            if total > SAMPLE:
                sizes = zip(members, shares([member.scene for member in members], total), strict=True)
                members = [replace(m, seen=survey(m.scene, size, self._engine.each)) for m, size in sizes]
            parts = [member.spectra() for member in members]
        pixels = torch.cat(parts) if len(parts) > 1 else parts[0]
        return pixels[np.random.default_rng(self.seed).permutation(len(pixels))[:total]].to(self.device)

    def _at_labels(self, head: Chain, tail: Chain, radius: int) -> Tensor:
        assert self._labels is not None
        points = self._labels.places
        key = ("labels", chain_key(head), radius)
        if self._library is None:
            pixels = self._recall(key, lambda: read_points(self._engine, self._pool, head, points, radius)[0])
        elif radius or reach(head):
            raise OptionError("A library's spectra have no neighbours, which this fit needs. Use --labels.")
        else:
            pixels, tail = self._library.filled.to(self.device)[self._labels.rows, None, None], [*head, *tail]
        pixels = pixels if self._chosen is None else pixels[self._chosen]
        return pixels.clone() if radius else self._through(tail, pixels[:, 0, 0])

    def _through(self, tail: Chain, pixels: Tensor) -> Tensor:
        stages = [stage.to(self.device) for stage in tail]
        with torch.no_grad():
            parts = pixels.split(slice_length(stages, pixels.shape[1]))
            return torch.cat([apply_to_pixels(stages, part) for part in parts])

    def _recall(self, key: object, compute: Callable[[], Value]) -> Value:
        """Keep the last few results: validation and most methods ask for the same pixels again."""
        self._recent[key] = self._recent.pop(key) if key in self._recent else compute()
        if len(self._recent) > 6:
            del self._recent[next(iter(self._recent))]
        return self._recent[key]


def _means(rows: Tensor, index: Tensor) -> Tensor:
    """The mean of the `rows` that have each `index`. It is taken on the CPU, where sums are repeatable."""
    counts = index.bincount()
    sums = torch.zeros(len(counts), *rows.shape[1:], dtype=torch.float64)
    for part, members in zip(rows.split(4096), index.split(4096), strict=True):
        sums.index_add_(0, members, part.cpu().double())
    return (sums / counts.reshape(-1, *[1] * (rows.ndim - 1))).float().to(rows.device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators, and give the caller's state back afterwards."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.manual_seed(seed)
        yield
