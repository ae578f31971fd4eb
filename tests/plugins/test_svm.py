import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter1d
from sklearn.svm import SVC

import hsitools
from hsitools.testing import synthetic_scene
from hsitools_baselines import svm
from hsitools_baselines.damping import damping


def blobs(classes, each, spread=0.3, dimensions=5):
    torch.manual_seed(0)
    y = torch.arange(classes).repeat_interleave(each)
    x = torch.randn(classes, dimensions)[y] + spread * torch.randn(len(y), dimensions)
    return x / x.var(0).sum().sqrt(), y


def scores(machine, x):
    return machine(x[None], torch.ones(1, len(x), dtype=torch.bool))[0]


@pytest.mark.parametrize("classes, each", [(2, 80), (3, 60), (7, 30), (3, 1100)])
def test_scores_are_the_margins_by_which_libsvm_votes_a_class_down(classes, each):
    x, y = blobs(classes, each, spread=0.8)
    reference = SVC(C=10, gamma=1, decision_function_shape="ovo").fit(x, y)
    margins = reference.decision_function(x).reshape(len(x), -1) * (-1 if classes == 2 else 1)
    expected = np.zeros((len(x), classes))
    for pair, (first, second) in enumerate(zip(*np.triu_indices(classes, 1), strict=True)):
        expected[:, first] += np.minimum(margins[:, pair], 0)
        expected[:, second] += np.minimum(-margins[:, pair], 0)
    found = scores(svm.train(x, y, classes, 10), x).numpy()
    np.testing.assert_allclose(found, expected, atol=0.02)
    assert (found.argmax(1) == reference.predict(x)).mean() > 0.98


def test_the_reduced_set_decides_as_all_the_support_vectors_do():
    x, y = blobs(5, 200, spread=1.0)
    whole, reduced = svm.train(x, y, 5, 10), svm.train(x, y, 5, 10, 128)
    assert len(whole.centres) > 2 * len(reduced.centres) == 256
    unseen = x + 0.1 * torch.randn_like(x)
    assert (scores(whole, unseen).argmax(1) == scores(reduced, unseen).argmax(1)).float().mean() > 0.97


@pytest.mark.parametrize("present", [[3], [1, 4], [0, 2, 5]])
def test_a_class_without_pixels_has_a_score_and_never_wins(present):
    x, y = blobs(len(present), 20, spread=0.1)
    y = torch.tensor(present)[y]
    machine = svm.train(x, y, 6, 10, 256)
    found = scores(machine, torch.cat([x, 1000 * x]))
    assert found.shape[1] == 6 and found.isfinite().all()
    assert torch.equal(found[: len(y)].argmax(1), y)
    assert machine.probabilities(found, x)[:, present].sum(1).min() > 0.999


def test_probabilities_are_about_as_high_as_the_accuracy():
    x, y = blobs(4, 600, spread=1.2)
    sharpness = svm.calibrate(x[::2], y[::2].contiguous(), 4, 10)
    machine = svm.train(x[::2], y[::2], 4, 10, 256, sharpness=sharpness)
    confidence, chosen = machine.probabilities(scores(machine, x[1::2]), x[1::2]).max(1)
    accuracy = (chosen == y[1::2]).float().mean()
    assert accuracy < 0.9 and abs(confidence.mean() - accuracy) < 0.06


def test_thinning_bounds_the_pixels_and_keeps_small_classes_whole():
    y = torch.arange(3).repeat_interleave(torch.tensor([75_000, 25_000, 12]))
    kept = svm.thinned(y, 1000)
    assert y[kept].bincount().tolist() == [749, 249, 12] and len(kept.unique()) == len(kept)


def fit_and_map(scene, every, **options):
    labels = scene.write_truth("labels.tif", every)
    model = hsitools.fit("svm", scene.cube(), labels=labels, cache=False, validate=False, **options)
    return model.predict(scene.cube()).values


@pytest.mark.parametrize("bands", [2, 3, 24])
def test_maps_a_scene(bands):
    scene = synthetic_scene(bands=bands, classes=2 if bands == 2 else 4, noise=200)
    assert (fit_and_map(scene, 4) == scene.truth).mean() > 0.98


def test_one_pixel_of_each_class_is_enough():
    scene = synthetic_scene()
    truth = scene.truth.copy()
    values, first = np.unique(truth, return_index=True)
    scene.truth[:] = 0
    scene.truth.flat[first] = values
    assert (fit_and_map(scene, 1) == truth).mean() > 0.99


def test_more_than_255_classes():
    scene, random = synthetic_scene(60, 80, classes=300), np.random.default_rng(0)
    scene.truth[:] = np.arange(1, 301).reshape(15, 20).repeat(4, 0).repeat(4, 1)
    scene.values[:] = random.uniform(1000, 5000, (301, 24))[scene.truth] + random.normal(0, 200, (60, 80, 24))
    assert (fit_and_map(scene, 2) == scene.truth).mean() > 0.99


def test_says_when_it_leaves_labelled_pixels_out():
    scene = synthetic_scene()
    labels = scene.write_truth("labels.tif")
    model = hsitools.fit("svm", scene.cube(), labels=labels, cache=False, validate=False, most_pixels=100)
    assert any("--most-pixels" in note for note in model.account["notes"])
    assert (model.predict(scene.cube()).values == scene.truth).mean() > 0.99


@pytest.mark.parametrize("classes, small", [(32, 8), (33, 8), (33, 1), (150, 3)])
def test_large_classes_do_not_erase_small_ones(classes, small):
    x, y = blobs(classes, 1000, spread=0.1, dimensions=6)
    rank = torch.arange(len(y)) % 1000
    fitted, unseen = (rank < small) | (y < 3) & (rank < 950), rank >= 950
    machine = svm.train(x[fitted] / 2, y[fitted], classes + 1, 30, 256)
    right = scores(machine, x[unseen] / 2).argmax(1) == y[unseen]
    assert right.view(classes, -1).float().mean(1).min() > 0.7


def test_probabilities_of_many_classes_are_about_as_high_as_the_accuracy():
    x, y = blobs(40, 60, spread=0.4)
    x = x / 2
    sharpness = svm.calibrate(x[::2], y[::2].contiguous(), 40, 30)
    machine = svm.train(x[::2], y[::2], 40, 30, 256, sharpness=sharpness)
    confidence, chosen = machine.probabilities(scores(machine, x[1::2]), x[1::2]).max(1)
    assert abs(confidence.mean() - (chosen == y[1::2]).float().mean()) < 0.08


def test_a_sensor_with_shifted_bands_is_still_mapped():
    """Radiance has sharp lines, which a small shift turns into what no training pixel had."""
    scene, random = synthetic_scene(bands=80, noise=0), np.random.default_rng(0)
    variety = gaussian_filter1d(random.normal(0, 1000, scene.values.shape), 6, axis=2)
    lines = random.uniform(0.3, 1, 80)

    def measured(air):
        return ((spectra + variety) * air + random.normal(0, 5, spectra.shape)).astype(np.int16)

    spectra = scene.values.copy()
    scene.values[:] = measured(lines)
    model = hsitools.fit("svm", scene.cube(), labels=scene.write_truth("labels.tif", 3), validate=False)
    scene.values[:] = measured(0.7 * lines + 0.3 * np.roll(lines, 1))

    def accuracy():
        return (model.predict(scene.cube(), classify_all=True, level=False).values == scene.truth).mean()

    assert accuracy() > 0.97
    del model.stages[1]
    assert accuracy() < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_damping_spares_the_training_scene_and_its_rare_classes(seed):
    torch.manual_seed(seed)
    spreads = torch.logspace(0, -1, 12)
    sample, labelled = torch.randn(4000, 12) * spreads, torch.randn(41, 12) * spreads
    classes = (torch.arange(41) >= 30).long()

    def unchanged(x):
        return (scores(damping(sample, labelled, classes), x) == x).all(1).float().mean()

    assert 0.98 < unchanged(sample) < 1
    labelled[30:, -1] += 2
    assert unchanged(labelled[30:]) > 0.4
    kept = scores(damping(sample, labelled, classes), far := 10 * spreads[None]) / far
    assert kept[0, 0] > 0.4 and kept[0, -1] < 0.01
