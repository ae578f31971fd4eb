"""Gaussian processes on several views of the spectrum, averaged by their errors on what they left out."""

import math

import torch
from torch import Tensor

from hsitools import FitData, Stage
from hsitools.stages import distance_terms, lifted, product
from hsitools_regression.measurements import bins, extra_noise, measurements
from hsitools_regression.process import Kernel, Process
from hsitools_regression.views import View, contrast_basis, views

KERNELS = (Kernel(0.4), Kernel(1), Kernel(3), Kernel(8), Kernel(2, 1), Kernel(2, 100))
TRIAL, CENTRES, MOST = 256, 360, 4000
"""How many measurements choose the kernels, are centres, and are learnt from. Centres set a pixel's cost."""

LN2 = math.log(2)
VIEWS = 3
OFFSET = 0.1
"""Skewed numbers y are learnt as √(y / their mean + `OFFSET`)."""

COVERED = 0.91
"""A 90% interval holds this share of the errors on what was left out. New spectra tend to lie further off."""

GROWTHS = (0.1, 0.3, 1.0, 3.0, 10.0)
"""What the variance may gain, over its least, from a typical amount of each sign of doubt."""


class Processes(Stage):
    """A value and its standard deviation, from a mean of Gaussian processes.

    `weight` (row, band) gives each view's coordinates, and then those of the contrast. View v has `ranks`[v],
    and as many columns of `centres` (centre, row) and elements of `middles` and `trends`. `alphas` is
    (view, centre). The views' mean u by their `shares` has the variance `least` + `nearness` · r² +
    `discord` s², where r holds each view's distance to its nearest centre and s² is the views' variance.
    The value is `unit` u + `shift`, or with `squared`, `unit` u² + `shift`.
    """

    name = "regression.processes"
    any_order = True
    weight: Tensor
    middles: Tensor
    centres: Tensor
    alphas: Tensor
    trends: Tensor
    shares: Tensor
    nearness: Tensor
    terms: Tensor
    ranks: list[int]
    relative: list[bool]
    floor: float
    level: float
    least: float
    discord: float
    unit: float
    shift: float
    squared: bool

    def __init__(self, **fields: object) -> None:
        super().__init__(**fields)
        self.memory = 4 * len(self.weight) + 16 * len(self.centres)
        terms = [distance_terms(centres) for centres in self.centres.split(self.ranks, 1)]
        # Distances are taken in units of ln 2, since exp2 is four times as fast as exp on some CPUs.
        self.register_buffer("terms", torch.cat(terms, 1) / LN2**2, persistent=False)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        *products, shape = product(self.weight, x.flatten(0, -2)).split(
            [*self.ranks, len(self.weight) - sum(self.ranks)]
        )
        contrast = shape.square().sum(0).sqrt_().clamp_min_(self.floor)
        means, nearest = x.new_empty(2, len(products), len(contrast))
        middles, trends = self.middles.split(self.ranks), self.trends.split(self.ranks)
        terms = self.terms.split([rank + 2 for rank in self.ranks], 1)
        decay = x.new_empty(len(self.centres), len(contrast))
        for view, z in enumerate(products):
            z = (z.div_(contrast) if self.relative[view] else z).sub_(middles[view][:, None])
            r = product(terms[view], lifted(z.T))
            nearest[view] = r.amin(0)
            # The upper bound keeps clear of exponentials that are slow or infinite.
            torch.exp2(r.clamp_(0, 60**2).sqrt_(), out=decay)
            means[view] = LN2 * self.alphas[view] @ r.add_(1 / LN2).div_(decay) + trends[view] @ z
        total = self.level + self.shares @ means
        doubt = LN2**2 * self.nearness @ nearest.clamp_min_(0) + self.discord * _discord(means, self.shares)
        deviation = (self.least + doubt).sqrt()
        if self.squared:
            total, deviation = total.clamp_min(0).square(), deviation * _slope(total)
        return torch.stack([self.unit * total + self.shift, self.unit * deviation], -1).unflatten(
            0, x.shape[:-1]
        )


def fit(data: FitData, options: object) -> list[Stage]:
    x, y, groups = measurements(data)
    weights, centres = bins(data)
    noise = extra_noise(data, x, weights)
    if len(y) > MOST:
        data.note(f"gpr learns from a seeded draw of {MOST:,} of the {len(y):,} measurements.")
    drawn = torch.randperm(len(y))[:MOST]
    x, y, groups = x[drawn] @ weights, y[drawn], groups[drawn]
    if len(noise):
        data.note(
            "The training spectra are cleaner than single pixels, so they were given the scene's noise."
        )
        x = x + torch.randn(len(x), len(noise), dtype=x.dtype) @ noise

    shape, floor = contrast_basis(x)
    contrast = (x @ shape).norm(dim=1).clamp_min(floor)
    seen = views(x, contrast, centres)
    points = [view.of(x, contrast) for view in seen]
    trials = [[Process(z[:TRIAL], kernel, TRIAL) for kernel in KERNELS] for z in points]
    squared = _is_skewed(y, [process for some in trials for process in some])
    unit = float(y.mean() if squared else y.std()) or 1.0
    shift = -OFFSET * unit if squared else float(y.mean())
    u = ((y - shift) / unit).sqrt() if squared else (y - shift) / unit
    level = u.mean()

    best = [max(some, key=lambda process: process.evidence(u[:TRIAL] - level)[0]) for some in trials]
    if len(y) > TRIAL:
        best = [Process(z, trial.kernel, CENTRES) for z, trial in zip(points, best, strict=True)]
    alphas, residuals = map(
        torch.stack, zip(*(process.solve(u - level, groups) for process in best), strict=True)
    )
    shares, kept = _shares(residuals.square().mean(1))
    seen, best, alphas = [seen[v] for v in kept], [best[v] for v in kept], alphas[kept]
    data.note(
        "Views: " + ", ".join(f"{v.name} {share:.0%}" for v, share in zip(seen, shares, strict=True)) + "."
    )

    left_out = u - shares @ residuals[kept]
    errors = (left_out.clamp_min(0) ** 2 - u**2) / _slope(left_out) if squared else left_out - u
    nearest = torch.stack([_nearest(points[view], groups) for view in kept])
    least, far, discord = _variance(
        errors, torch.stack([shares @ nearest, _discord(residuals[kept], shares)])
    )
    stage = Processes(
        **_arrays(seen, best, alphas, weights, shape),
        **{"floor": floor, "level": float(level), "unit": unit, "shift": shift, "squared": squared},
        shares=shares,
        least=least,
        nearness=far * shares * torch.tensor([process.kernel.length**2 for process in best]),
        discord=discord,
    )
    return [stage.to(data.device)]


def _is_skewed(y: Tensor, trials: list[Process]) -> bool:
    """Whether the numbers are likelier if a process gives their roots than if it gives them."""
    if y.min() < 0 or not y.std():
        return False
    plain = y[:TRIAL] / y.mean()
    roots = (plain + OFFSET).sqrt()
    as_they_are, as_roots = (max(trial.evidence(u - u.mean())[0] for trial in trials) for u in (plain, roots))
    return as_roots - float(_slope(roots).log().sum()) > as_they_are


def _slope(root: Tensor) -> Tensor:
    """Of the square, which carries a deviation from roots to numbers."""
    return 2 * root.clamp_min(OFFSET**0.5)


def _shares(errors: Tensor) -> tuple[Tensor, list[int]]:
    """The best views by their mean squared `errors`, best first, and their shares of the average."""
    errors, order = (errors + 1e-30).sort()
    shares = (errors[:VIEWS] / errors[0]) ** -4
    shares = shares[shares > 0.05]
    return shares / shares.sum(), order[: len(shares)].tolist()


def _nearest(z: Tensor, groups: Tensor) -> Tensor:
    """The squared distance from each point to the nearest centre of another group."""
    distances = torch.cdist(z, z[:CENTRES]).masked_fill(groups[:, None] == groups[:CENTRES], math.inf)
    return distances.amin(1).square().nan_to_num(posinf=1)


def _discord(means: Tensor, shares: Tensor) -> Tensor:
    """The variance among the views' `means` (view, n)."""
    return shares @ (means - shares @ means).square()


def _variance(errors: Tensor, doubts: Tensor) -> list[float]:
    """a and b for the variance a + b · `doubts` (2, n) of the held-out `errors`.

    Its shape is the likeliest, and its size puts `COVERED` of the errors within 1.645 deviations.
    """
    growths = torch.tensor(GROWTHS, dtype=errors.dtype)
    # A single view has no discord.
    rates = (torch.cartesian_prod(growths, growths) / doubts.mean(1)).nan_to_num(posinf=0).clamp_max(1e12)
    shapes = 1 + rates @ doubts
    scores = errors**2 / shapes
    best = ((scores.mean(1) + 1e-30).log() + shapes.log().mean(1)).argmin()
    # The rank that a conformal interval takes.
    least = scores[best].kthvalue(min(math.ceil(COVERED * (len(errors) + 1)), len(errors))).values / 1.645**2
    least = least.clamp_min(0.1 * scores[best].mean())
    return [float(least), *(least * rates[best]).tolist()]


def _arrays(
    seen: list[View], processes: list[Process], alphas: Tensor, weights: Tensor, shape: Tensor
) -> dict[str, object]:
    """What `Processes` holds of the views, each in units of its kernel's length."""
    parts = [
        (
            view.basis / k.length,
            view.centre / k.length,
            centres / k.length,
            k.trend * k.length * alpha @ centres,
        )
        for view, alpha, (k, centres) in zip(
            seen, alphas, ((p.kernel, p.centres) for p in processes), strict=True
        )
    ]
    bases, middles, centres, trends = (torch.cat(part, -1) for part in zip(*parts, strict=True))
    return {
        "weight": (weights @ torch.cat([bases, shape], 1)).T,
        "middles": middles,
        "centres": centres,
        "alphas": alphas,
        "trends": trends,
        "ranks": [len(view.centre) for view in seen],
        "relative": [view.relative for view in seen],
    }
