import os
from pathlib import Path

import pytest

REAL_DATA = os.environ.get("HSITOOLS_TEST_DATA") and Path(os.environ["HSITOOLS_TEST_DATA"]).resolve()


@pytest.fixture(autouse=True)
def own_folder_and_cache(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HSITOOLS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA:
        pytest.skip("HSITOOLS_TEST_DATA does not name a folder of real scenes")
    return REAL_DATA
