import numpy as np
import pytest
from scipy.ndimage import maximum_filter

from hsitools import Grid, OptionError
from hsitools.benchmarking.splits import Split, nearest
from hsitools.io.labels.training import read_labels


def patches(seed):
    """Squares of 6 × 6 pixels, 2 apart, in four classes."""
    square = np.pad(np.ones((6, 6), int), 1)
    values = np.kron(np.random.default_rng(seed).integers(1, 5, (9, 9)), square)
    return read_labels(values, [Grid(*values.shape)])


@pytest.mark.parametrize(
    ("given", "name"),
    [("10%", "10%"), (0.1, "10%"), (" 0.5 %", "0.5%"), (10, "10 per class"), ("5 Per Class", "5 per class")],
)
def test_ways_to_write_a_split(given, name):
    assert Split.parse(given).name == name


@pytest.mark.parametrize("given", ["0", "0%", "100%", 1.0, 2.5, -3, "west", "", float("nan"), True])
def test_an_impossible_split_lists_the_possible(given):
    with pytest.raises(OptionError, match="such as 10%"):
        Split.parse(given)


@pytest.mark.parametrize(
    ("split", "members", "size"),
    [
        ("7%", 100, 7),
        ("10%", 101, 11),
        ("99%", 5, 4),
        ("1%", 1, 1),
        (10, 11, 10),
        (10, 10, 5),
        ("halves", 7, 3),
    ],
)
def test_how_many_of_a_class_train(split, members, size):
    assert Split.parse(split).size(members) == size


@pytest.mark.parametrize("seed", range(3))
def test_random_splits_take_from_each_class_and_follow_the_seed(seed):
    truth, split = patches(seed), Split.parse(7)
    train, test = split.divide(truth, seed, 4)
    assert np.bincount(truth.classes[train]).tolist() == [7] * 4 and (train ^ test).all()
    assert (split.divide(truth, seed, 4)[0] == train).all()
    assert (split.divide(truth, seed + 1, 4)[0] != train).any()


@pytest.mark.parametrize("name", ["halves", "regions"])
@pytest.mark.parametrize(("seed", "buffer"), [(0, 0), (1, 3), (2, 4)])
def test_disjoint_splits_test_all_that_lies_beyond_the_buffer(name, seed, buffer):
    truth = patches(seed)
    train, test = Split.parse(name).divide(truth, seed, buffer)
    image = np.zeros((72, 72), bool)
    image[truth.rows, truth.columns] = train
    assert test.any() and (test == ~maximum_filter(image, 2 * buffer + 1)[truth.rows, truth.columns]).all()
    for own in truth.classes == np.arange(4)[:, None]:
        if name == "halves":
            assert truth.columns[own & train].max() <= truth.columns[own & ~train].min()
        else:
            assert len(set(truth.groups[own & train])) == len(set(truth.groups[own])) // 2
            assert not set(truth.groups[train]) & set(truth.groups[~train])


def test_the_baseline_copies_the_nearest_training_pixel():
    truth = read_labels(np.array([[1, 1, 2, 0, 0, 1, 2, 2]]), [Grid(1, 8)])
    train = np.array([1, 0, 0, 0, 0, 1], bool)
    assert nearest(truth, train)[1].tolist() == [0, 0, 0, 1, 1, 1]
