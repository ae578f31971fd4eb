"""The FCN against a plain implementation, with random weights."""

import math
from dataclasses import asdict

import pytest
import torch
from torch.nn import functional

import hsitools
from hsitools.testing import synthetic_scene
from hsitools_fcn8s_ssae import fcn, vgg
from hsitools_fcn8s_ssae.weights import Checkpoint, shapes

DEPTHS = (2, 2, 3, 3, 3)


def random_weights(narrow):
    """He-scaled weights. Rows overlap in one short storage, so that even the full network is a small file."""
    torch.manual_seed(0)
    weights = {}
    for key, shape in shapes(voc=True).items():
        shape = [8 if narrow and size >= 64 else size for size in shape]
        row = torch.empty(shape[1:])
        step = min(row.numel(), 13)
        storage = torch.randn(step * shape[0] + row.numel())
        scale = math.sqrt(2 / row.numel()) if len(shape) > 1 else 0.1
        weights[key] = (storage * scale).as_strided(shape, (step, *row.stride()))
    return weights


@pytest.fixture
def narrow(monkeypatch):
    weights = random_weights(narrow=True)
    monkeypatch.setattr(Checkpoint, "tensors", lambda *_: weights)
    return weights


def convolve(x, weights, name, padding=0):
    return functional.conv2d(x, weights[f"{name}.weight"], weights[f"{name}.bias"], padding=padding)


def plain_vgg(x, weights, first_padding, fc6_padding):
    pools = []
    for block, depth in enumerate(DEPTHS, 1):
        for layer in range(1, depth + 1):
            padding = first_padding if block == layer == 1 else 1
            x = convolve(x, weights, f"conv{block}_{layer}", padding).relu()
        pools.append(x := functional.max_pool2d(x, 2, ceil_mode=True))
    return (
        convolve(convolve(x, weights, "fc6", fc6_padding).relu(), weights, "fc7").relu(),
        pools[3],
        pools[2],
    )


def plain_voc(rgb, weights):
    bgr = 255 * rgb[..., [2, 1, 0]] - torch.tensor([104.00698793, 116.66876762, 122.67891434])
    fc7, pool4, pool3 = plain_vgg(bgr.permute(2, 0, 1)[None], weights, 100, 0)
    x = functional.conv_transpose2d(convolve(fc7, weights, "score_fr"), weights["upscore2.weight"], stride=2)
    x += convolve(pool4, weights, "score_pool4")[..., 5 : 5 + x.shape[2], 5 : 5 + x.shape[3]]
    x = functional.conv_transpose2d(x, weights["upscore_pool4.weight"], stride=2)
    x += convolve(pool3, weights, "score_pool3")[..., 9 : 9 + x.shape[2], 9 : 9 + x.shape[3]]
    x = functional.conv_transpose2d(x, weights["upscore8.weight"], stride=8)
    return x[0, :, 31 : 31 + rgb.shape[0], 31 : 31 + rgb.shape[1]].permute(1, 2, 0)


def network(voc, stride=8):
    if voc:
        return fcn.VocFcn(checkpoint={}, stride=stride)
    torch.manual_seed(1)
    scores = {f"weight_{size}": torch.randn(21, 8) for size in (8, 16, 32)}
    return fcn.ImageNetFcn(
        checkpoint={}, stride=stride, **scores, **{f"bias_{n}": torch.randn(21) for n in (8, 16, 32)}
    )


def run(stage, image):
    return stage(image, torch.ones_like(image[..., 0], dtype=torch.bool))


def difference(found, expected):
    assert found.shape == expected.shape
    return (found - expected).abs().max() / expected.abs().max()


@pytest.mark.parametrize("shape", [(1, 1), (33, 70), (145, 64)])
@pytest.mark.parametrize("strip_values", [2000, vgg.STRIP_VALUES])
def test_strips_change_nothing(narrow, monkeypatch, shape, strip_values):
    monkeypatch.setattr(vgg, "STRIP_VALUES", strip_values)
    image = torch.rand(*shape, 3)
    assert difference(run(network(voc=True), image), plain_voc(image, narrow)) < 1e-5
    centred = (image - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    found = fcn.imagenet_features(image, torch.ones(shape, dtype=torch.bool), narrow)
    for layer, expected in zip(found, plain_vgg(centred.permute(2, 0, 1)[None], narrow, 1, 3), strict=True):
        assert difference(layer, expected) < 1e-5


@pytest.mark.parametrize("voc", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_the_halo_is_the_least_that_is_exact(narrow, voc, axis):
    stage, image = network(voc, 32), torch.rand(601, 20, 3).movedim(0, axis)

    def error(halo):
        part = run(stage, image.narrow(axis, 256 - halo, 64 + 2 * halo)).narrow(axis, halo, 64)
        return difference(part, run(stage, image).narrow(axis, 256, 64))

    assert error(stage.halo) < 1e-5 < error(stage.halo - stage.align)


@pytest.mark.parametrize("voc", [False, True])
def test_each_stride_adds_a_skip(narrow, voc):
    image = torch.rand(70, 70, 3)
    coarse, middle, fine = (run(network(voc, stride), image) for stride in (32, 16, 8))
    assert difference(coarse, middle) > 0.01 and difference(middle, fine) > 0.01


@pytest.mark.parametrize("voc", [False, True])
def test_values_under_nodata_are_not_seen(narrow, voc):
    image, valid = torch.rand(40, 40, 3), torch.rand(40, 40) > 0.3
    assert torch.equal(network(voc)(image, valid), network(voc)(image * valid[..., None], valid))


def test_a_voc_checkpoint_loads_and_is_found_again_after_a_move(tmp_path, monkeypatch):
    weights, image = random_weights(narrow=False), torch.rand(9, 14, 3)
    # The published file predates PyTorch's zip format.
    torch.save(weights, path := tmp_path / "fcn8s.pth", _use_new_zipfile_serialization=False)
    stage = fcn.VocFcn(checkpoint=asdict(Checkpoint.of(path)), stride=8)
    monkeypatch.setenv("HSITOOLS_FCN_WEIGHTS", str(path.rename("moved.pth")))
    assert run(stage, image.to("meta")).shape == (9, 14, 21)
    assert difference(run(stage, image), plain_voc(image, weights)) < 1e-4


@pytest.mark.parametrize("cells", [1, 6, 300])
def test_score_layers_are_principal_components_up_to_the_rank(cells):
    torch.manual_seed(0)
    x = 5 + torch.randn(cells, 64) * torch.linspace(3, 0.1, 64)
    scores = functional.linear(x, *fcn.fit_score_layer(x))
    covariance, rank = scores.T @ scores / cells, min(cells - 1, 21)
    variances = covariance.diagonal()
    assert torch.allclose(covariance, variances.diag(), atol=1e-3) and (variances.diff() <= 0).all()
    assert (variances > 0).sum() == rank and variances.mean() == pytest.approx(min(rank, 1), abs=1e-3)


@pytest.mark.parametrize("bands", [1, 2, 30])
def test_the_image_spans_each_component_that_exists(bands):
    torch.manual_seed(0)
    spectra = 1000 + 50 * torch.randn(1, 2000, bands)
    image = run(fcn.fit_image(spectra[0]), spectra)[0]
    assert (image == 1).float().mean(0).tolist() == pytest.approx(
        [0.01 * (bands > n) for n in range(3)], abs=1e-3
    )
    assert image.min() == 0


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("voc", [False, True])
def test_a_fit_on_cuda_maps_as_on_the_cpu(voc):
    torch.save({key: value for key, value in random_weights(False).items() if key in shapes(voc)}, "fcn.pth")
    scene = synthetic_scene(300, 600, noise=1500)
    scene.values[:40, :70] = -9999
    path, labels = scene.write("scene.tif"), scene.write_truth("labels.tif", 7)
    model = hsitools.fit("fcn8s-ssae", path, labels=labels, weights="fcn.pth", steps=150, device="cuda")
    on_gpu, on_cpu = model.predict(path, tile_size=256).values, model.predict(path, device="cpu").values
    assert (on_gpu == on_cpu).mean() >= 0.999
    assert (on_gpu == scene.truth).mean() > 0.9
