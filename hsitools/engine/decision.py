"""From a model's scores to its choice of class."""

import torch
from torch import Tensor
from torch.nn import functional

from hsitools.contract.stage import Matcher, Stage
from hsitools.engine.chain import call, laid_out
from hsitools.errors import HsiError
from hsitools.stages.linear import transposed


class Choice(Stage):
    """The index of the largest score."""

    name = "choice"
    any_order = True

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return choose(x)


class Decision(Stage):
    """A model's last stage and the choice among its scores.

    Channel 0 is the index of the best score. On request, channel 1 is the `confidence` in that score's
    class, and the `memberships` of all `count` classes follow. `classes` holds the class of each score.
    A `Matcher` gives the first two channels itself.
    """

    name = "decision"
    any_order = True
    classes: Tensor
    count: int
    confidence: bool
    memberships: bool

    def __init__(self, last: Stage, **fields: object) -> None:
        super().__init__(**fields, **{key: getattr(last, key) for key in ("halo", "align", "wants_spectra")})
        self.last = last
        scored = self.memberships or not isinstance(last, Matcher)
        self.memory = max(last.memory, scored * (4 + 16 * self.confidence) * len(self.classes))

    def forward(self, x: Tensor, valid: Tensor, spectra: Tensor | None = None) -> Tensor:
        if isinstance(self.last, Matcher):
            channels = [self.last.match(laid_out(self.last, x), self.confidence)]
            if self.memberships:
                shares = self._shares(call(self.last, x, valid, spectra), x)
        else:
            scores = call(self.last, x, valid, spectra)
            channels = [choice := choose(scores)]
            if self.confidence:
                shares, own = (
                    self._shares(scores, x),
                    self.classes[choice.nan_to_num().long()] == self.classes,
                )
                channels.append((shares * own).sum(-1, keepdim=True))
        if self.memberships:
            channels.append(
                shares.new_zeros(*shares.shape[:2], self.count).index_add(2, self.classes, shares)
            )
        return torch.cat(channels, -1) if len(channels) > 1 else channels[0]

    def _shares(self, scores: Tensor, x: Tensor) -> Tensor:
        return self.last.probabilities(laid_out(self.last, scores), laid_out(self.last, x))


class Abstention(Stage):
    """Gives the pixels that lie outside `coverage` the decision `instead`."""

    name = "abstention"
    any_order = wants_spectra = True
    instead: Tensor

    def __init__(self, coverage: Stage, instead: Tensor) -> None:
        super().__init__(instead=instead, memory=max(coverage.memory, 8 * len(instead)))
        self.coverage = coverage

    def forward(self, x: Tensor, valid: Tensor, spectra: Tensor) -> Tensor:
        return torch.where(call(self.coverage, spectra, valid, None) <= 1, x, self.instead)


def choose(scores: Tensor) -> Tensor:
    """The index (..., 1) of the first largest score, as a float; NaN if that score is not finite."""
    if scores.is_cpu and scores.numel():
        # Pooling down an image of one column, whose channels are the pixels, is 20 times as fast as `max`.
        table = transposed(scores.reshape(-1, scores.shape[-1]))
        image = table[None, :, None].permute(0, 3, 1, 2)
        best, index = functional.max_pool2d_with_indices(image, (len(table), 1))
    else:
        best, index = scores.max(-1)
    return best.mul_(0).add_(index).reshape(*scores.shape[:-1], 1)


def winners(decisions: Tensor) -> Tensor:
    """The indexes in the output of a `Decision` or a `Choice`."""
    index = decisions[..., 0]
    if index.sum().isnan():
        raise HsiError(
            "The model gave a valid pixel no finite score. Name any undeclared fill value with --nodata; "
            "otherwise the fault is the method's, such as a float16 layer beyond 65,504."
        )
    return index.int()
