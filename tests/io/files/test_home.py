import os

import pytest

import hsitools
from hsitools.io.files.vector_files import vector_files
from hsitools.io.scenes.inputs import content_key
from hsitools.paths import expanded
from hsitools.testing import synthetic_scene


@pytest.mark.parametrize("separator", sorted({"/", os.sep}))
def test_labels_and_masks_are_found_in_the_home_folder(tmp_path, monkeypatch, separator):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (file := tmp_path / "fields.gpkg").write_bytes(b"any")
    assert vector_files(f"~{separator}fields.gpkg:2024") == vector_files(file)
    assert content_key(f"~{separator}fields.gpkg") == content_key(file) is not None
    assert expanded("~$fields.xlsx") == "~$fields.xlsx"


def test_an_output_whose_name_starts_with_a_tilde_is_no_home_folder():
    scene = synthetic_scene()
    hsitools.convert(scene.cube(), "~copy.tif")
    hsitools.spectra("~copy.tif", scene.truth, "~means.csv")
    assert hsitools.open_library("~means.csv").shape == (4, 24)
