from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import silhouette_score

import hsitools
from hsitools.fitting.cluster_count import silhouette
from hsitools.testing import synthetic_scene


def choose(scene):
    model = hsitools.fit("kmeans", scene.cube(), clusters="auto", cache=False)
    return len(model.legend.entries), " ".join(model.account["notes"])


def test_silhouette_is_scikit_learns():
    torch.manual_seed(0)
    x, labels = torch.randn(60, 3), torch.tensor([0] * 30 + [1] * 29 + [3])
    assert silhouette(torch.cdist(x, x), labels) == pytest.approx(silhouette_score(x, labels), abs=1e-4)


@pytest.mark.parametrize(("classes", "noise", "bands"), [(2, 0, 24), (3, 0, 24), (4, 60, 3), (9, 600, 60)])
def test_materials_are_counted(classes, noise, bands):
    count, notes = choose(synthetic_scene(classes=classes, noise=noise, bands=bands))
    assert count == classes and f"{classes}: " in notes


def test_a_continuum_is_cut_into_more_than_two():
    random = np.random.default_rng(0)
    mixtures = random.dirichlet([1, 1, 1], (48, 56)) @ random.uniform(500, 5000, (3, 24))
    values = (mixtures + random.normal(0, 20, mixtures.shape)).astype(np.int16)
    count, notes = choose(replace(synthetic_scene(), values=values))
    assert 4 <= count <= 14 and "no clear groups" in notes
