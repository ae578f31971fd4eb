import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

from hsitools import Grid
from hsitools.fitting.distances import Layout
from hsitools.fitting.folds import split_labels
from hsitools.io.labels.pixels import Pixels
from hsitools.io.labels.training import read_labels


def training_of(values):
    return read_labels(values, [Grid(*values.shape)])


def squares(classes, side, step):
    """A polygon for each element of `classes`."""
    rows, columns, down, across = np.indices((*classes.shape, side, side)).reshape(4, -1)
    groups = rows * classes.shape[1] + columns
    numbers = np.unique(classes[rows, columns], return_inverse=True)[1]
    return Pixels(0 * rows, rows * step + down, columns * step + across, numbers, groups, groups)


def layout_on(training, side):
    free = np.ones((side, side), bool)
    free[training.rows, training.columns] = False
    return Layout(training.places[:, 1:] + 0.5, ndimage.distance_transform_edt(free)[free][::7])


def split_on(training, side, seed=0):
    return split_labels(training, layout_on(training, side), seed)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(0, 6), st.integers(2, 6), st.booleans())
def test_polygons_are_held_out_whole_at_the_distance_that_is_stated(seed, side, gap, classes, corner):
    training = squares(np.random.default_rng(seed).integers(0, classes, (9, 9)), side, side + gap)
    layout = layout_on(training, 400 if corner else 9 * (side + gap) + 2)
    split = split_labels(training, layout, seed)
    assert split.folds or side + gap < 3
    for number in split.folds:
        train, scored = split.fold != number, split.scored & (split.fold == number)
        assert not set(training.groups[train]) & set(training.groups[~train])
        assert set(training.classes[scored]) <= set(training.classes[train])
        distances = cdist(layout.points[scored], layout.points[train]).min(1)
        assert split.distance[scored] == pytest.approx(distances)
        assert distances.min() > (8 if corner else 0)


@pytest.mark.parametrize(("each", "folds"), [(4, 4), (6, 3)])
def test_each_class_is_spread_over_the_folds(each, folds):
    training = squares(np.arange(4 * each).reshape(4, each) // each, 4, 12)
    split = split_on(training, 12 * each)
    held = [np.bincount(training.classes[split.fold == number]).tolist() for number in split.folds]
    assert held == [[16 * each // folds] * 4] * folds


def test_a_class_with_one_polygon_is_always_trained_on():
    training = squares(np.array([[0, 0, 0, 1, 1, 1, 2]]), 4, 16)
    split = split_on(training, 110)
    assert (split.fold[training.classes == 2] == -1).all()
    assert (split.scored == (training.classes < 2)).all()


@pytest.mark.parametrize(
    ("classes", "step"), [([0, 1, 2], 20), ([0] * 8 + [1], 20), ([0, 0, 1, 1, 1], 20), ([0] * 3 + [1] * 3, 3)]
)
def test_labels_that_are_too_few_or_too_close_give_no_folds(classes, step):
    assert split_on(squares(np.array([classes]), 2, step), 200).folds == []


@pytest.mark.parametrize("share", [0.1, 0.005])
@pytest.mark.parametrize("patch", [1, 20])
def test_scattered_labels_are_held_out_as_near_as_the_map_lies_unless_they_are_in_a_corner(share, patch):
    random = np.random.default_rng(0)
    values = random.integers(1, 5, (160 // patch,) * 2).repeat(patch, 0).repeat(patch, 1)
    training = training_of(values * (random.random(values.shape) < share))
    layout = layout_on(training, 160)
    split = split_labels(training, layout)
    assert split.scored.all() and np.median(split.distance) == pytest.approx(
        np.median(layout.mapped), rel=0.45
    )
    assert np.nanmedian(split_on(training, 800).distance) > 20


def test_a_raster_with_one_large_region_a_class_is_cut_into_blocks():
    assert split_on(training_of(np.array([[1, 2]]).repeat(96, 0).repeat(48, 1)), 100).scored.all()
