import numpy as np
import pytest
import torch

import hsitools
from hsitools.testing import synthetic_scene
from hsitools_edfcc.network import losses, new_layers, through
from hsitools_edfcc.training import optimiser


@pytest.fixture
def network():
    torch.manual_seed(0)
    halves = (new_layers(widths, torch.device("cpu")) for widths in ([9, 7, 5, 3], [3, 5, 7, 9]))
    return [[(w.double(), torch.randn_like(b).double() / 4) for w, b in half] for half in halves]


def paper_gradients(layers, x, centres, m, cluster_weight):
    """Equation 13 without its last term, and its gradients by back-propagation with u and c held fixed."""
    h = [x]
    for weight, bias in layers[:-1]:
        h.append(np.tanh(h[-1] @ weight.T + bias))
    error = h[-1] @ layers[-1][0].T + layers[-1][1] - x
    offsets = h[3][:, None] - centres
    distances = (offsets**2).sum(2)
    u = 1 / ((distances[:, :, None] / distances[:, None]) ** (1 / (m - 1))).sum(2)
    delta, gradients = 2 * error, []
    for number in reversed(range(len(layers))):
        gradients = [delta.T @ h[number], delta.sum(0), *gradients]
        delta = delta @ layers[number][0]
        if number == 3:
            delta += 2 * cluster_weight * (u[..., None] ** m * offsets).sum(1)
        delta *= 1 - h[number] ** 2
    return (error**2).sum() + cluster_weight * (u**m * distances).sum(), gradients


@pytest.mark.parametrize("m", [1.2, 2.5])
def test_loss_and_gradients_are_the_papers(network, m):
    encoder, decoder = network
    x, centres = torch.randn(40, 9).double(), torch.rand(4, 3).double() - 0.5
    arrays = [(weight.numpy(), bias.numpy()) for weight, bias in encoder + decoder]
    expected_loss, expected = paper_gradients(arrays, x.numpy(), centres.numpy(), m, 0.1)
    parameters = [tensor.requires_grad_() for layer in encoder + decoder for tensor in layer]
    reconstruction, clustering = losses(encoder, decoder, x, centres, m)
    loss = len(x) * (reconstruction + 0.1 * clustering)
    assert loss.item() == pytest.approx(expected_loss)
    for gradient, wanted in zip(torch.autograd.grad(loss, parameters), expected, strict=True):
        np.testing.assert_allclose(gradient, wanted, atol=1e-9)


def test_steps_are_adam_on_the_loss_with_its_penalty(network):
    ours, x = network[0], torch.randn(40, 9).double()
    theirs = [tuple(tensor.clone().requires_grad_() for tensor in layer) for layer in ours]
    parameters = [tensor for layer in theirs for tensor in layer]
    adam, reference = optimiser(ours, 0.05), torch.optim.Adam(parameters, 0.01)
    for _ in range(5):
        adam.step(through(ours, x).square().mean(), 0.01)
        reference.zero_grad()
        (through(theirs, x).square().mean() + 0.05 * sum(p.square().sum() for p in parameters)).backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def fit(**options):
    cube = synthetic_scene(noise=900).cube()
    return hsitools.fit("edfcc", cube, clusters=4, pretraining_steps=30, steps=76, cache=False, **options)


def test_the_clustering_loss_reaches_the_encoder():
    apart, joint = (fit(cluster_weight=weight).account["curves"]["clustering loss"] for weight in (0, 5))
    assert apart[0] == joint[0] and joint[-1] < apart[-1] / 2


def test_the_papers_settings_give_k_clusters():
    model = fit(fuzzifier=2.5, components=0, layers="12")
    cube = synthetic_scene(noise=900).cube()
    assert model.features(cube).shape[0] == 12
    assert np.unique(model.predict(cube)).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("layers", ["", "100,,25", "wide", "100,0", "100000"])
def test_impossible_layers_are_named(layers):
    with pytest.raises(hsitools.OptionError, match="--layers"):
        fit(layers=layers)


@pytest.mark.parametrize(
    ("bands", "options", "code"),
    [("1-8", {}, 12), ("1-10", {}, 25), ("1-8", {"components": 0}, 25), ("1-8", {"layers": "40,20"}, 20)],
)
def test_few_bands_halve_the_default_layers_alone(bands, options, code):
    cube = synthetic_scene().cube()
    model = hsitools.fit("edfcc", cube, bands=bands, clusters=4, pretraining_steps=5, steps=5, **options)
    assert model.stages[-1].centres.shape == (4, code)
