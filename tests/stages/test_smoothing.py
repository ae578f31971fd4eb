import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hsitools.stages import Smoothing
from hsitools.stages.smoothing import strides


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def everywhere(x):
    return torch.ones(x.shape[:2], dtype=torch.bool)


def by_the_equation(row, radius, step):
    """One row of pixels (x, channel), smoothed pixel by pixel."""
    lengths = np.linalg.norm(np.diff(row, axis=0), axis=1) / (0.7 * step * radius**0.5)
    for stride in strides(radius) * 3:
        before, row = row, row.copy()
        for i in range(len(row)):
            ends = [j for j in (i - stride, i + stride) if 0 <= j < len(row)]
            weights = [np.exp(-lengths[min(i, j) : max(i, j)].sum()) for j in ends]
            row[i] = np.average(before[[i, *ends]], 0, [0.1, *weights])
    return row


@pytest.mark.parametrize("radius", [1, 5, 8, 40])
def test_it_follows_its_equation(radius):
    x = noise(1, 30, 3)
    expected = by_the_equation(x[0].double().numpy(), radius, 2.0)
    stage = Smoothing(radius, 2.0)
    np.testing.assert_allclose(stage(x, everywhere(x))[0], expected, atol=1e-5)
    column = x.transpose(0, 1)
    np.testing.assert_allclose(stage(column, everywhere(column))[:, 0], expected, atol=1e-5)


def test_noise_goes_and_a_thin_road_stays():
    clean = torch.zeros(60, 60, 4)
    clean[:, 30] = 20
    x = clean + noise(60, 60, 4)
    before = x.clone()
    error = Smoothing(8, 2.6)(x, everywhere(x)) - clean
    assert error.std() < 0.15
    assert error[:, 29:32].mean(0).abs().max() < 2  # a tenth of the road's contrast
    assert torch.equal(x, before)


def test_nothing_crosses_nodata():
    x, stage = noise(20, 21, 3), Smoothing(8, 100.0)
    valid = everywhere(x)
    valid[:, 10], x[:, 10] = False, 0
    assert torch.equal(stage(x, valid)[:, :10], stage(x[:, :10], valid[:, :10]))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 9), st.integers(0, 110), st.integers(1, 10), st.booleans())
def test_a_tile_with_its_halo_equals_the_whole(radius, start, channels, detail):
    x, stage = noise(9, 130, channels), Smoothing(radius, 30.0, detail=detail)
    valid = noise(9, 130, seed=1) > -2
    x = x * valid[..., None]
    left, right = max(start - stage.halo, 0), start + 13 + stage.halo
    tile = stage(x[:, left:right], valid[:, left:right])[:, start - left :][:, :13]
    torch.testing.assert_close(tile, stage(x, valid)[:, start : start + 13], rtol=0, atol=1e-6)


def test_detail_adds_lightly_smoothed_channels():
    x = noise(40, 40, 10)
    both = Smoothing(8, 4.0, detail=True)(x, everywhere(x))
    assert both.shape == (40, 40, 18)
    assert torch.equal(both[..., :10], Smoothing(8, 4.0)(x, everywhere(x)))
    assert both[..., :8].std() < both[..., 10:].std() < x.std()
