from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hsitools.io.scenes.bad_bands import bad_bands
from hsitools.io.scenes.open import open_scene
from hsitools.io.scenes.survey import survey
from hsitools.io.scenes.values import take
from hsitools.testing import synthetic_scene


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, 199), max_size=150), st.booleans(), st.sampled_from([0, 1]))
def test_take_is_numpy_s(indexes, ordered, axis):
    array, indexes = (
        np.arange(40_000).reshape(200, 200),
        np.array(sorted(indexes) if ordered else indexes, int),
    )
    assert np.array_equal(take(array, indexes, axis), array.take(indexes, axis))


def test_bad_bands_and_their_reasons():
    scene = synthetic_scene()
    scene.values[..., 2] = 7
    scene.values[..., 4] = scene.values[20:, :, 6] = scene.values[5, 5, 8] = scene.values[:4] = -9999
    opened = replace(open_scene(scene.cube()), flagged=np.arange(24) == 0)
    assert bad_bands(opened) == {1: "flagged in the file", 3: "constant", 5: "missing", 7: "missing"}


def test_a_large_scene_is_surveyed_evenly_and_whatever_its_blocks():
    scene = open_scene(synthetic_scene(1024, 1024, bands=3).cube())
    seen = survey(scene)
    assert len(seen.places) == 65_536
    counts = np.histogram2d(*seen.places.T, bins=4, range=[(0, 1024)] * 2)[0]
    assert np.abs(counts / 4096 - 1).max() < 0.25
    assert np.array_equal(survey(replace(scene, blocks=(100, 300), compressed=True)).stored, seen.stored)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_few_valid_pixels_in_a_large_scene_are_all_found(compressed):
    scene = synthetic_scene(900, 1000, bands=3)
    kept = scene.values[701:704, 333:340].copy()
    scene.values[:] = -9999
    scene.values[701:704, 333:340] = kept
    seen = survey(replace(open_scene(scene.cube()), blocks=(100, 1000), compressed=compressed))
    assert sorted(seen.stored.tolist()) == sorted(kept.reshape(-1, 3).tolist())
