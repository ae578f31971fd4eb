"""Values are resumed and shared out as classes are."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
from distributed import Client, LocalCluster

import hsitools
from hsitools.io.scenes.open import open_scene
from hsitools.testing import synthetic_scene


def bands(path):
    with rasterio.open(path) as raster:
        return raster.read()


@pytest.fixture
def model():
    synthetic_scene(64, 80).write("scene.tif")
    model = hsitools.fit("pca", "scene.tif", components=3)
    hsitools.apply(model, "scene.tif", "whole.tif", tile_size=16)
    return model


def test_an_interrupted_raster_of_values_keeps_its_tiles(model):
    scene = open_scene("scene.tif")

    def read(window):
        if window.shape == (16, 16) and window.top >= 32:
            raise KeyboardInterrupt
        return scene.read(window)

    with pytest.raises(KeyboardInterrupt):
        hsitools.apply(model, replace(scene, read=read), "map.tif", tile_size=16, workers=1)
    assert hsitools.apply(model, "scene.tif", "map.tif")["scenes"][0]["tiles_reused"] == 10
    assert np.array_equal(bands("map.tif"), bands("whole.tif"))


def test_a_cluster_gives_the_local_values(model):
    options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        hsitools.apply(model, "scene.tif", "map.tif", tile_size=16, report="report.html")
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 20
        lazy = model.predict("scene.tif", tile_size=16).values
    assert np.array_equal(bands("map.tif"), bands("whole.tif"))
    assert np.array_equal(lazy, bands("whole.tif"))


def test_a_manifest_that_a_kill_left_short_is_completed(model):
    hsitools.apply(model, "scene.tif", "maps/")
    manifest = json.loads(Path("maps/manifest.json").read_bytes())
    entry = manifest["scenes"][0]
    checksum, values, entry["status"] = entry.pop("sha256"), entry.pop("values"), "pending"
    Path("maps/manifest.json").write_text(json.dumps(manifest))
    hsitools.apply(model, "scene.tif", "maps/")
    entry = json.loads(Path("maps/manifest.json").read_bytes())["scenes"][0]
    assert entry["sha256"] == checksum
    assert entry["values"] == [pytest.approx(row) for row in values]
