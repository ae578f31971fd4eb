"""Fitting EDFCC: scale the spectra, then train the autoencoder and its clusters together."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.optim.adam import adam

from hsitools import FitData, OptionError, Stage
from hsitools.stages import (
    Linear,
    Memberships,
    distinct_cmeans,
    evened_components,
    fuzzy_cmeans,
    kmeans,
    without_spikes,
)
from hsitools_edfcc import EdfccOptions
from hsitools_edfcc.network import Encoder, Layers, losses, new_layers, through

SAMPLE = 32_768
SPREAD = 3.0
"""The root of the inputs' total variance: enough for tanh to bend, and to rein in outliers."""

REFRESH_STEPS = 25
REFRESH_PIXELS = 4096
"""Centres are recomputed this often, from this many pixels: a batch is too few for a small cluster."""


def fit(data: FitData, options: EdfccOptions) -> list[Stage]:
    widths = _widths(options.layers)
    scaling = _scaling(without_spikes(data.sample(SAMPLE), data.clusters), options.components)
    encoder, centres = _train(data, data.sample(SAMPLE, after=[scaling]), widths, options)
    stages = [scaling, Encoder.of(encoder)]
    codes = data.sample(SAMPLE, after=stages)
    centres, fuzzifier = distinct_cmeans(codes, centres, options.fuzzifier, iterations=30)
    return [*stages, Memberships(centres=centres, fuzzifier=fuzzifier)]


def _widths(text: str) -> list[int]:
    try:
        widths = [int(part) for part in text.split(",")]
    except ValueError:
        widths = []
    if not 1 <= len(widths) <= 8 or not all(1 <= width <= 2048 for width in widths):
        raise OptionError(f"--layers must be up to 8 widths from 1 to 2048, such as 100,50,25, not {text!r}.")
    return widths


def _scaling(spectra: Tensor, components: int) -> Linear:
    """From spectra to the network's inputs."""
    if not components:
        bands = torch.eye(spectra.shape[1], device=spectra.device)
        return Linear.centred(spectra.mean(0), bands * SPREAD / spectra.std(0).norm())
    mean, basis = evened_components(spectra, components)
    return Linear.centred(mean, basis * SPREAD)


def _train(data: FitData, x: Tensor, widths: list[int], options: EdfccOptions) -> tuple[Layers, Tensor]:
    """The encoder and the centres that minimise the paper's loss on the pixels `x` (n, d)."""
    encoder = new_layers([x.shape[1], *widths], x.device)
    decoder = new_layers([*reversed(widths), x.shape[1]], x.device)
    descend = optimiser(encoder + decoder, options.weight_decay)
    centres, total = None, options.pretraining_steps + options.steps
    for step in data.steps(total, "Training EDFCC"):
        refresh = (step - options.pretraining_steps) % REFRESH_STEPS == 0
        if refresh and step >= options.pretraining_steps:
            with torch.no_grad():
                if centres is None:
                    centres = kmeans(through(encoder, x), data.clusters, restarts=10)
                codes = through(encoder, x[: max(REFRESH_PIXELS, 32 * data.clusters)])
                centres = fuzzy_cmeans(codes, centres, options.fuzzifier, iterations=5)
        batch = x[torch.randint(len(x), (options.batch_size,)).to(x.device)]
        reconstruction, clustering = losses(encoder, decoder, batch, centres, options.fuzzifier)
        # The rate falls to zero over the second half, so that the last batches leave no mark.
        rate = options.learning_rate * min(1, 2 * (1 - step / total))
        descend(reconstruction + options.cluster_weight * clustering, rate)
        if refresh:
            data.record("reconstruction loss", reconstruction)
            if centres is not None:
                data.record("clustering loss", clustering)
    assert centres is not None
    return encoder, centres


def optimiser(layers: Layers, weight_decay: float) -> Callable[[Tensor, float], None]:
    """A function that takes one Adam step on a loss plus λ₂ Σ(‖W‖² + ‖b‖²), at a given rate.

    It calls the functional form, since the class `torch.optim.Adam` takes a second to import dynamo.
    """
    parameters = [tensor.requires_grad_() for layer in layers for tensor in layer]
    means, squares = ([torch.zeros_like(tensor) for tensor in parameters] for _ in range(2))
    counts = [tensor.new_zeros(()) for tensor in parameters]

    def descend(loss: Tensor, rate: float) -> None:
        # The fused step reads each gradient in its parameter's memory order.
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, parameters)]
        with torch.no_grad():
            adam(
                *(parameters, gradients, means, squares, [], counts),
                lr=rate,
                weight_decay=2 * weight_decay,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
                fused=True,
            )

    return descend
