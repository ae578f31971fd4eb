"""Fitting EDFCC: scale the spectra, then train the autoencoder and its clusters together."""

import torch
from torch import Tensor

from hsitools import FitData, OptionError, Stage
from hsitools.stages import (
    Adam,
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

FEW_BANDS = 10
"""Fewer than so many gain nothing from the paper's widths, and map much faster without them."""

REFRESH_STEPS = 25
REFRESH_PIXELS = 4096
"""Centres are recomputed this often, from this many pixels: a batch is too few for a small cluster."""


def fit(data: FitData, options: EdfccOptions) -> list[Stage]:
    widths = _widths(options.layers)
    if data.bands < FEW_BANDS and options.components and options.layers == EdfccOptions.layers:
        widths = [width // 2 for width in widths]
        data.note(f"With under {FEW_BANDS} bands, the layers are halved to {','.join(map(str, widths))}.")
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
    adam = optimiser(encoder + decoder, options.weight_decay)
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
        adam.step(reconstruction + options.cluster_weight * clustering, rate)
        if refresh:
            data.record("reconstruction loss", reconstruction)
            if centres is not None:
                data.record("clustering loss", clustering)
    assert centres is not None
    return encoder, centres


def optimiser(layers: Layers, weight_decay: float) -> Adam:
    """Adds the gradient of λ₂ Σ(‖W‖² + ‖b‖²) to that of the loss."""
    return Adam((tensor for layer in layers for tensor in layer), weight_decay=2 * weight_decay)
