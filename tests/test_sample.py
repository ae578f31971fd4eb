import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from click.testing import CliRunner

from hsitools import HsiError, evaluate, write_sample
from hsitools.cli import main
from hsitools.fitting.distances import Layout
from hsitools.fitting.folds import split_labels
from hsitools.io.labels.training import read_labels
from hsitools.io.scenes.open import open_scene


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_sample_is_indian_pines_with_labels_to_validate_on():
    assert CliRunner().invoke(main, ["sample", "new/data"]).exit_code == 0
    scene = open_scene("new/data/scene.tif")
    assert (scene.grid.shape, scene.bands, scene.grid.crs.to_epsg()) == ((145, 145), 200, 32616)
    assert scene.wavelengths[[0, -1]] == pytest.approx([400.02, 2498.96])
    with rasterio.open("new/data/scene.tif") as file:
        assert "Nominal" in file.tags()["GEOREFERENCING"]
        assert "Purdue" in file.tags()["CREDIT"]

    truth, training = (
        read_labels(f"new/data/{name}", [scene.grid]) for name in ("truth.tif", "training.gpkg")
    )
    sizes = dict(zip(truth.legend.names, truth.found, strict=True))
    assert (sum(sizes.values()), sizes["Oats"], sizes["Soybean-mintill"]) == (10_249, 20, 2455)
    assert all(
        0 < found < sizes[name] / 2 for name, found in zip(training.legend.names, training.found, strict=True)
    )
    assert len(training.found) == 16
    assert evaluate("new/data/truth.tif", "new/data/training.gpkg").oa == 1
    held_out = split_labels(training, Layout(training.places[:, 1:], np.arange(1, 10))).scored
    assert len(set(training.classes[held_out])) >= 15


def test_a_second_run_only_restores_what_is_missing():
    write_sample()
    before = contents(".")
    assert not any(write_sample().values())
    assert contents(".") == before
    Path("scene.tif").unlink()
    assert list(write_sample().values()) == [True, False, False]
    assert contents(".") == before


@pytest.mark.parametrize("name", ["scene.tif", "truth.tif", "training.gpkg"])
def test_a_users_file_is_replaced_only_on_request(name):
    Path(name).write_bytes(b"mine")
    with pytest.raises(HsiError, match=f"{name} exists and is not the sample"):
        write_sample()
    assert contents(".") == {name: b"mine"}
    assert all(write_sample(overwrite=True).values())
    assert not any(write_sample().values())


def test_without_tensorly_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorly", None)
    with pytest.raises(HsiError, match="pip install tensorly"):
        write_sample()
    assert contents(".") == {}
