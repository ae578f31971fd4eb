"""A map depends on the scene and the model, never on how the work was cut up."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hsitools
from hsitools import Grid, NumpyStage, Stage
from hsitools.engine.chain import call
from hsitools.engine.decision import choose
from hsitools.engine.engine import Engine
from hsitools.engine.settings import Settings
from hsitools.engine.spectra import fill_gaps
from hsitools.engine.tiling import tile_shape
from hsitools.io.scenes.open import open_scene
from hsitools.stages import Linear
from hsitools.testing import synthetic_scene

CPU = torch.device("cpu")


@pytest.fixture
def scene():
    scene = synthetic_scene(70, 90)
    scene.values[:24, :30] = scene.values[40, 50] = -9999
    return scene


@pytest.mark.parametrize(
    "running",
    [
        {},
        {"tile_size": 13},
        {"tile_size": 16, "workers": 1},
        {"tile_size": 9, "cache": False},
        {"memory": "1MB"},
    ],
)
def test_halos_and_alignment_give_the_whole_scene_s_map(probe, scene, read, running):
    path = scene.write("scene.tif")
    model = hsitools.fit("probe", path, clusters=4, cache=False)
    valid = torch.from_numpy(scene.values[..., 0] != -9999)
    x = spectra = torch.from_numpy(scene.values).float() * valid[..., None]
    for stage in model.stages:
        x = call(stage, x, valid, spectra) * valid[..., None]
    expected = (np.argsort(model.output.order)[x.argmax(-1)] + 1) * valid.numpy()

    assert np.array_equal(model.predict(path, **running), expected)
    hsitools.run("probe", path, "map.tif", clusters=4, **running)
    assert np.array_equal(read("map.tif"), expected)


@pytest.mark.parametrize("cache", [True, False])
def test_each_unit_of_a_layer_is_computed_once(probe, scene, cache):
    model = hsitools.fit("probe", scene.cube(), clusters=4)
    before = len(probe("pool"))
    scene.values[:] = synthetic_scene(70, 90).values
    hsitools.apply(model, scene.write("scene.tif"), tile_size=20, cache=cache)
    assert len(probe("pool")) - before == 4 * 5


def test_a_large_scene_s_map_does_not_depend_on_its_layout(read):
    scene = synthetic_scene(300, 330, bands=12, classes=6, noise=900)
    scene.values[np.tril_indices(300, -100)] = -9999
    layouts = [
        {},
        {"tiled": True},
        {"interleave": "band"},
        {"compress": "zstd", "tiled": True, "blockxsize": 64},
    ]
    maps = []
    for number, layout in enumerate(layouts):
        path = scene.write(f"{number}.tif", **layout)
        maps.append(read(hsitools.run("kmeans", path, workers=1 + number % 3)["scenes"][0]["output"]))
    maps.append(hsitools.fit("kmeans", scene.cube()).predict(scene.cube()).values)
    assert all((other == maps[0]).mean() >= 0.9999 for other in maps)
    assert set(np.unique(maps[0])) == set(range(17))


def test_a_stage_that_runs_out_of_memory_gets_smaller_tiles(scene):
    class Greedy(Stage):
        halo = 1

        def forward(self, x, valid):
            if valid.numel() > self.most:
                raise torch.OutOfMemoryError
            return torch.nn.functional.max_pool2d(x.permute(2, 0, 1), 3, 1, 1).permute(1, 2, 0)

    def compute(most):
        with Engine(Settings(device="cpu")) as engine:
            pipeline = engine.pipeline(open_scene(scene.cube()), np.arange(24), [Greedy(most=most)])
            return pipeline.read(1, scene.grid.whole).values

    assert torch.equal(compute(500), compute(10**6))
    with pytest.raises(hsitools.HsiError, match="too little free memory"):
        compute(0)


@pytest.fixture
def three_threads():
    """Not the one thread that tasks work with, so that a failure to restore it shows."""
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_the_caller_s_array_threads_and_generator_are_left_alone(three_threads):
    scene = synthetic_scene()
    scene = replace(scene, values=scene.values.astype("float32"))
    scene.values[3, 4, 5] = np.nan
    values, state = scene.values.copy(), torch.get_rng_state()
    labels = hsitools.fit("kmeans", scene.cube(), clusters=4).predict(scene.cube()).compute(scheduler="sync")
    assert labels.min() == 1
    assert np.array_equal(scene.values, values, equal_nan=True)
    assert torch.get_num_threads() == 3
    assert torch.equal(torch.get_rng_state(), state)


def test_gaps_are_interpolated_across_bands():
    random = np.random.default_rng(0)
    x, missing = random.random((50, 12), "float32"), random.random((50, 12)) < 0.3
    expected = [
        np.interp(range(12), np.flatnonzero(~gaps), row[~gaps]) for row, gaps in zip(x, missing, strict=True)
    ]
    x[missing] = np.nan
    assert np.allclose(fill_gaps(torch.from_numpy(x), torch.from_numpy(missing)), expected, atol=1e-6)


sides = st.integers(1, 60)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(sides, sides, sides, sides, st.integers(0, 9), st.integers(1, 8))
def test_tiles_cover_a_grid_once_and_grow_onto_the_alignment(height, width, rows, columns, halo, align):
    grid, covered = Grid(height, width), np.zeros((height, width), int)
    for tile in grid.tiles((rows, columns)):
        covered[tile.slices] += 1
        grown = grid.grow(tile, halo, align)
        assert grown.top % align == grown.left % align == 0
        assert grown.top <= max(tile.top - halo, 0)
        assert min(tile.right + halo, width) <= grown.right <= width
    assert (covered == 1).all()


@pytest.mark.parametrize(
    ("blocks", "compressed", "memory", "expected"),
    [
        ((256, 256), False, None, (512, 256)),
        ((1, 4000), False, None, (40, 4000)),
        ((4000, 1), False, None, (4000, 40)),
        ((512, 512), True, None, (512, 512)),
        ((256, 256), False, "50MB", (64, 256)),
    ],
)
def test_tiles_follow_the_file_s_blocks_and_the_memory(scene, blocks, compressed, memory, expected):
    large = replace(
        open_scene(scene.cube()), grid=Grid(4000, 4000), bands=200, blocks=blocks, compressed=compressed
    )
    stages = [Linear(weight=torch.ones(3, 200), bias=torch.ones(3))]
    assert tile_shape(large, stages, Settings(memory=memory, workers=2), CPU) == expected


@pytest.mark.parametrize("count", [1, 2, 16, 300])
def test_the_first_largest_score_wins_unless_it_is_not_finite(count):
    scores = torch.randint(-3, 4, (7, 33, count), generator=torch.Generator().manual_seed(0)).float()
    scores[1, 1, 0], scores[2, 2, -1], scores[3, 3], scores[4, 4, 1:] = np.nan, np.inf, -np.inf, -np.inf
    expected = scores.numpy().argmax(-1).astype(float)
    expected[[1, 2, 3], [1, 2, 3]] = np.nan
    for stored in (scores, scores.permute(2, 0, 1).contiguous().permute(1, 2, 0)):
        assert np.array_equal(choose(stored)[..., 0], expected, equal_nan=True)


class Flattening(NumpyStage):
    def compute(self, x, valid):
        result = np.zeros_like(x)
        result.reshape(-1)[:] = x.ravel()
        return result


@pytest.mark.parametrize("halo", [0, 1])
def test_a_stage_need_not_know_how_the_file_stores_its_bands(halo):
    source = synthetic_scene()
    with Engine(Settings(device="cpu")) as engine:
        scene = open_scene(source.write("scene.tif", interleave="band"))
        tile = engine.pipeline(scene, np.arange(24), [Flattening(halo=halo)]).read(1, scene.grid.whole)
    assert np.array_equal(tile.values, source.values)
