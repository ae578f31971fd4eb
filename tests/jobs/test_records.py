"""What a job leaves behind describes that job, and serves no other."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

import hsitools
from hsitools.testing import synthetic_scene


def entry(folder):
    return json.loads(Path(folder, "manifest.json").read_bytes())["scenes"][0]


def test_a_remade_map_s_entry_keeps_no_figure_of_the_old_map():
    scene = synthetic_scene(30, 30, classes=3)
    scene.write("scene.tif")
    scene.write_truth("labels.tif", every=2)
    model = hsitools.fit("svm", "scene.tif", labels="labels.tif", validate=False)
    scene.values[:10] = scene.values[:10, :, ::-1] * 2
    scene.write("other.tif")
    hsitools.apply(model, "other.tif", "maps/", confidence="sure.tif")
    assert entry("maps")["unclassified"] > 0.3
    hsitools.apply(model, "other.tif", "maps/", classify_all=True, overwrite=True)
    assert "unclassified" not in (remade := entry("maps"))
    assert remade["confidence"] == "other_svm_sure.tif"
    hsitools.apply(model, "other.tif", "maps/", classify_all=True, report="page.html")
    assert entry("maps")["sha256"] == remade["sha256"]


def test_stages_that_were_fitted_beside_a_scene_that_was_left_out_serve_no_other_fit():
    scene = synthetic_scene(40, 40)
    scene.write("scene.tif")
    values = scene.values.astype("float32") * 1000
    values[..., 5] = 1
    replace(scene, values=values).write("other_units.tif")
    options = {"clusters": 4, "spatial_radius": 1}
    assert (
        6 not in hsitools.fit("kmeans", ["scene.tif", "other_units.tif"], **options).signature.bands.numbers
    )
    warm, cold = (hsitools.fit("kmeans", "scene.tif", cache=cache, **options) for cache in (True, False))
    assert warm.digest == cold.digest


def test_features_say_what_was_done_to_the_scene(caplog):
    fine = synthetic_scene(30, 30, bands=60)
    fine.write("fine.tif")
    model = hsitools.fit("kmeans", synthetic_scene(30, 30).cube(), clusters=2, wavelengths="600-2200")
    with caplog.at_level(logging.INFO, "hsitools"):
        hsitools.write_features(model, "fine.tif", "features.tif", resample=True)
    assert np.sum(["Resampled from" in message for message in caplog.messages]) == 1
