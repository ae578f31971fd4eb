import numpy as np
import pytest
import torch

from hsitools import HsiError
from hsitools.stages import signal_components, without_spikes
from hsitools.stages.signal import band_noise

NOISE = torch.linspace(1, 4, 60)


@pytest.fixture
def spectra():
    """Mixtures of three materials, with more noise in later bands."""
    torch.manual_seed(0)
    return torch.rand(5000, 3) @ (1000 * torch.rand(3, 60)) + NOISE * torch.randn(5000, 60)


def test_each_bands_noise_is_recovered(spectra):
    np.testing.assert_allclose(band_noise(spectra), NOISE, rtol=0.3)


def test_a_copied_band_does_not_pass_for_noiseless(spectra):
    assert band_noise(torch.cat([spectra, spectra[:, 30:31]], 1))[30] > NOISE[30] / 8


def test_channels_that_are_not_redundant_keep_their_scales(spectra):
    for x in (torch.randn(5000, 20) * NOISE[:20], spectra[:, :3], spectra[:50]):
        assert (band_noise(x) == 1).all()


def test_components_are_white_and_no_more_than_the_data_spans(spectra):
    x = spectra[:, :4].repeat(1, 3)
    mean, basis, variances = signal_components(x, 16)
    assert len(variances) == 4
    np.testing.assert_allclose(((x - mean) @ basis).T.cov(), np.eye(4), atol=1e-3)
    with pytest.raises(HsiError, match="same spectrum"):
        signal_components(torch.ones(100, 12), 16)


def test_a_spike_is_dropped_but_a_rare_material_is_not(spectra):
    spectra[:25] += 500 * torch.randn(60)
    spectra[-1, 7] = 30_000
    assert torch.equal(without_spikes(spectra, 4), spectra[:-1])
