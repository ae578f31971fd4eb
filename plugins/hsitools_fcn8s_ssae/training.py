"""Fitting FCN8s-SSAE: the maps without labels, then layer-wise pretraining, then softmax fine-tuning."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from hsitools import Stage
from hsitools.stages import Adam, Linear, signal_components, without_spikes
from hsitools_fcn8s_ssae.fcn import fit_maps
from hsitools_fcn8s_ssae.ssae import GAIN, Layer, Ssae, encode, layer_widths, new_layers, sparse_loss
from hsitools_fcn8s_ssae.weights import file_state

if TYPE_CHECKING:
    from hsitools import FitData
    from hsitools_fcn8s_ssae import Fcn8sSsaeOptions

BATCH = 128
COMPONENTS = 24
MAP_LENGTH, SPECTRUM_LENGTH = 4.0, 8.0
"""The root mean square lengths of the two parts of the input."""
SPECTRUM_NOISE = 0.3
LABEL_SMOOTHING = 0.1
SHRINKAGE = 0.7
"""AdamW's decay in fine-tuning."""
WARM_UP = 20


class Examples:
    """The labelled pixels as the autoencoder's inputs: a scaled neighbourhood, then a scaled spectrum."""

    def __init__(self, data: FitData, chain: list[Stage], window: int) -> None:
        spectra, self.classes, _ = data.labelled()
        self.maps = data.labelled(chain, window).pixels.reshape(len(spectra), window**2, -1)
        centres = self.maps[:, window**2 // 2]
        spread = centres.var(0, correction=0).sum().sqrt().clamp_min(0.1)
        identity = torch.eye(centres.shape[1], device=data.device)
        self.map_scaling = Linear.centred(centres.mean(0), identity * MAP_LENGTH / (spread * window))

        # The labelled pixels join the sample, which may have missed a rare class.
        pixels = torch.cat(
            [without_spikes(data.sample(8192), data.classes), spectra[:: len(spectra) // 8192 + 1]]
        )
        mean, basis, variances = signal_components(pixels, COMPONENTS)
        spreads = variances**0.25
        self.spectrum_scaling = Linear.centred(mean, basis * spreads * SPECTRUM_LENGTH / spreads.norm())
        self.spectra = functional.linear(spectra, self.spectrum_scaling.weight, self.spectrum_scaling.bias)

        self.width = self.maps[0].numel() + self.spectra.shape[1]
        # A class is drawn in proportion to the square root of its size, so that small ones are learned.
        self.cumulative = self.classes.bincount()[self.classes].cpu().double().rsqrt().cumsum(0)

    def batch(self, map_noise: float = 0, spectrum_noise: float = 0) -> tuple[Tensor, Tensor]:
        """Inputs (BATCH, width) and their classes. Each noise is a share of its part's length.

        A whole neighbourhood gets the same noise, as the maps of the same cover differ from place to place.
        """
        rows = torch.searchsorted(self.cumulative, torch.rand(BATCH).double() * self.cumulative[-1])
        maps = functional.linear(self.maps[rows], self.map_scaling.weight, self.map_scaling.bias)
        spectra = self.spectra[rows]
        maps += torch.randn_like(maps[:, :1]) * (map_noise * MAP_LENGTH / math.sqrt(maps[0].numel()))
        spectra += torch.randn_like(spectra) * spectrum_noise * SPECTRUM_LENGTH / spectra.shape[1] ** 0.5
        return torch.cat([maps.flatten(1), spectra], 1), self.classes[rows]


def minimise(
    data: FitData,
    name: str,
    loss: Callable[[float], Tensor],
    layers: list[Layer],
    steps: int,
    rate: float,
    decay: float,
) -> None:
    """AdamW on `layers`, in place. `loss` is told the share of the steps that is done.

    The step size warms up, holds for half the steps and falls to zero.
    """
    adam = Adam((tensor for layer in layers for tensor in layer), beta2=0.99)
    for step in data.steps(steps, name):
        value = loss(step / steps)
        adam.step(value, rate * min(1, (step + 1) / WARM_UP, 2 * (1 - step / steps)), decay)
        if step % 10 == 0:
            data.record(name, value)
    for tensor in adam.parameters:
        tensor.requires_grad_(False)


def pretrain(data: FitData, examples: Examples, layers: list[Layer], options: Fcn8sSsaeOptions) -> None:
    """Train the last of `layers` as a sparse autoencoder of what the others give it."""
    *below, encoder = layers
    decoder = Layer(encoder.weight.T.contiguous() / GAIN, encode(examples.batch()[0], below).mean(0))
    penalties = options.weight_decay, options.sparsity, options.sparsity_weight

    def loss(done: float) -> Tensor:
        return sparse_loss(encode(examples.batch()[0], below), encoder, decoder, *penalties)

    name = f"Pretraining layer {len(layers)}"
    minimise(data, name, loss, [encoder, decoder], options.pretraining_steps, options.learning_rate, 0)


def fine_tune(data: FitData, examples: Examples, layers: list[Layer], options: Fcn8sSsaeOptions) -> None:
    """Train the whole stack and the softmax layer, which is the last, on cross-entropy."""

    def loss(done: float) -> Tensor:
        # The noise makes the network use the spectra. It fades over the last fifth, to sharpen the borders.
        x, classes = examples.batch(options.map_noise * min(1, 5 * (1 - done)), SPECTRUM_NOISE)
        scores = functional.linear(encode(x, layers[:-1]), *layers[-1])
        return functional.cross_entropy(scores, classes, label_smoothing=LABEL_SMOOTHING)

    minimise(data, "Fine-tuning", loss, layers, options.steps, options.learning_rate, SHRINKAGE)


def fit(data: FitData, options: Fcn8sSsaeOptions) -> list[Stage]:
    key = f"maps at stride {options.stride} from {options.weights and file_state(options.weights)}"
    chain = data.remember(key, partial(fit_maps, data, options.weights, options.stride))
    examples = Examples(data, chain, options.window)
    widths = layer_widths(examples.maps[0].numel() + data.channels, data.classes)
    layers = new_layers([examples.width, *widths], data.device)
    if options.pretraining_steps:
        for depth in range(1, len(layers)):
            pretrain(data, examples, layers[:depth], options)
    fine_tune(data, examples, layers, options)
    return [*chain, Ssae.of(layers, options.window, examples.map_scaling, examples.spectrum_scaling)]
