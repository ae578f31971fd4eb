import os

import pytest

from hsitools.io.files.file import at_home
from hsitools.io.files.vector_files import vector_files
from hsitools.io.scenes.inputs import content_key


@pytest.mark.parametrize("separator", sorted({"/", os.sep}))
def test_labels_and_masks_are_found_in_the_home_folder(tmp_path, monkeypatch, separator):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (file := tmp_path / "fields.gpkg").write_bytes(b"any")
    assert vector_files(f"~{separator}fields.gpkg:2024") == vector_files(file)
    assert content_key(f"~{separator}fields.gpkg") == content_key(file) is not None
    assert at_home("~$fields.xlsx") == "~$fields.xlsx"
