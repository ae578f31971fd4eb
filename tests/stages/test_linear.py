import numpy as np
import pytest
import torch

from hsitools.stages import distance_terms, lifted, product
from hsitools.stages.linear import transposed


def layouts(x):
    """The same pixels by pixel and by channel, each also with gaps."""
    wide = torch.nn.functional.pad(x, (0, 3, 0, 5))
    return [x, x.T.contiguous().T, wide[:-5, :-3], wide.T.contiguous().T[:-5, :-3]]


@pytest.mark.parametrize("seed", range(12))
def test_a_product_is_the_same_however_pixels_are_stored(seed):
    random = np.random.default_rng(seed)
    count, into, out = (
        int(random.choice(sizes)) for sizes in ([0, 1, 37, 256, 1000], [1, 8, 200], [1, 16, 130])
    )
    x, weight, bias = (random.normal(size=shape).astype("f4") for shape in ((count, into), (out, into), out))
    for pixels in layouts(torch.from_numpy(x)):
        for by_pixel in (False, True):
            found = product(torch.from_numpy(weight), pixels, torch.from_numpy(bias), by_pixel)
            np.testing.assert_allclose(found, (x.astype(float) @ weight.T + bias).T, atol=1e-4)


def test_a_product_passes_gradients_on():
    x, weight = torch.rand(64, 200), torch.rand(16, 200, requires_grad=True)
    product(weight, x).sum().backward()
    torch.testing.assert_close(weight.grad, x.sum(0).expand(16, -1))


def test_distances_are_linear_in_lifted_points():
    x, centres = torch.rand(300, 6), torch.rand(128, 6)
    found = product(distance_terms(centres), lifted(x))
    torch.testing.assert_close(found, torch.cdist(centres, x).square(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("shape", [(0, 4), (1, 1), (1, 9), (9, 1), (1000, 7), (7, 1000), (32, 32)])
def test_a_table_is_turned_round(shape):
    for table in layouts(torch.rand(shape)):
        assert torch.equal(transposed(table), table.T)
        assert transposed(table).is_contiguous()
