"""Joint training of the autoencoder and its clusters."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from hsitools import FitData, OptionError, Stage
from hsitools.stages import (
    Linear,
    Memberships,
    distinct_cmeans,
    fuzzy_cmeans,
    kmeans,
    signal_components,
    without_spikes,
)
from hsitools_edfcc import EdfccOptions
from hsitools_edfcc.network import Encoder, Layers, losses, new_layers, through

SAMPLE = 32_768
WHITENING = 0.4
SPREAD = 2.0
REFRESH = 25
REFRESH_PIXELS = 4096
RESTARTS = 4
FRESH = False


def fit(data: FitData, options: EdfccOptions) -> list[Stage]:
    widths = _widths(options.layers)
    scaling = _scaling(data.sample(SAMPLE), options.components)
    layers, centres = train(data, data.sample(SAMPLE, after=[scaling]), widths, options)
    stages: list[Stage] = [scaling, Encoder.of(layers)]
    codes = data.sample(SAMPLE, after=stages)
    if FRESH:
        centres = kmeans(codes, data.clusters, restarts=FRESH)
    centres, fuzzifier = distinct_cmeans(codes, centres, options.fuzzifier, iterations=30)
    return [*stages, Memberships(centres=centres, fuzzifier=fuzzifier)]


def _widths(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def _scaling(x: Tensor, components: int) -> Linear:
    mean, basis, variances = signal_components(x, components)
    spreads = variances ** ((1 - WHITENING) / 2)
    return Linear.centred(mean, basis * (spreads * SPREAD / spreads.norm()))


def train(data: FitData, x: Tensor, widths: list[int], options: EdfccOptions) -> tuple[Layers, Tensor]:
    encoder = new_layers([x.shape[1], *widths], data.device)
    decoder = new_layers([*reversed(widths), x.shape[1]], data.device)
    parameters = [tensor.requires_grad_() for layer in encoder + decoder for tensor in layer]
    M, V = ([torch.zeros_like(t) for t in parameters] for _ in range(2))
    St = [torch.zeros((), device=data.device) for t in parameters]
    centres = None
    total = options.pretraining_steps + options.steps
    x = x.contiguous()
    for step in data.steps(total, "Training"):
        joint = step - options.pretraining_steps
        if joint >= 0 and joint % REFRESH == 0:
            with torch.no_grad():
                codes = through(encoder, x[:REFRESH_PIXELS])
                start = kmeans(codes, data.clusters, restarts=RESTARTS) if centres is None else centres
                centres = fuzzy_cmeans(codes, start, options.fuzzifier, iterations=5)
        batch = x[torch.randint(len(x), (options.batch_size,)).to(data.device)]
        reconstruction, clustering = losses(encoder, decoder, batch, centres, options.fuzzifier)
        gradients = torch.autograd.grad(reconstruction + options.cluster_weight * clustering, parameters)
        with torch.no_grad():
            adam(parameters, [g.contiguous() for g in gradients], M, V, [], St, fused=True, amsgrad=False, beta1=0.9, beta2=0.999,
                 lr=options.learning_rate * min(1, 2 * (1 - step / total)), weight_decay=2 * options.weight_decay, eps=1e-8, maximize=False)
    return encoder, centres
