"""The plugin in the QGIS that is first on the PATH."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyogrio
import pytest

import hsitools
from hsitools.io.labels.open import open_labels

# Debian's launcher passes an option that only the desktop program knows.
QGIS = shutil.which("qgis_process.bin") or shutil.which("qgis_process")
pytestmark = pytest.mark.skipif(not QGIS, reason="QGIS is not installed: qgis_process is not on the PATH")
FOLDER = "été à 水"


@pytest.fixture
def qgis(cli, plugin, tmp_path):
    """Runs one of QGIS's programs, in a profile that has the plugin, and returns what it printed."""
    hsitools.write_sample(FOLDER)
    settings = plugin().parents[2] / "QGIS"
    settings.mkdir()
    for version in (3, 4):
        (settings / f"QGIS{version}.ini").write_text("[PythonPlugins]\nhsitools=true\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {
        "PATH": os.pathsep.join([str(Path(QGIS).parent), os.defpath]),
        "QGIS_CUSTOM_CONFIG_PATH": str(tmp_path / "home"),
        "QT_QPA_PLATFORM": "offscreen",
    }

    def run(*arguments, program=QGIS, status=0):
        done = subprocess.run([program, *arguments], env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("kmeans", {"clusters": 5, "seed": 3}),
        ("svm", {"labels": f"{FOLDER}/training.gpkg", "label_field": "class", "validate": False}),
    ],
)
def test_qgis_process_gives_the_command_s_map(qgis, read, method, options):
    values = [f"--{name.upper()}={value}" for name, value in options.items()]
    said = qgis(
        "run", f"hsitools:{method}", f"--INPUT={FOLDER}/scene.tif", f"--OUTPUT={FOLDER}/ça.tif", *values
    )
    hsitools.run(method, f"{FOLDER}/scene.tif", "own.tif", cache=False, **options)
    np.testing.assert_array_equal(read(f"{FOLDER}/ça.tif"), read("own.tif"))
    assert f"MODEL:\t{FOLDER}/ça.model" in said and "100 - done" in said


def test_a_moved_environment_is_explained_and_the_setting_mends_it(qgis):
    (record,) = Path("home").rglob("program.json")
    recorded = json.loads(record.read_text())
    record.write_text(json.dumps(recorded | {"path": "/moved/bin/python"}))
    said = qgis("run", "hsitools:info", f"--INPUT={FOLDER}/scene.tif", status=1)
    assert "Cannot start hsitools with /moved/bin/python" in said and "Traceback" not in said
    for settings in Path("home").rglob("QGIS?.ini"):
        with settings.open("a") as file:
            file.write(
                f"\n[Processing]\nConfiguration\\HSITOOLS_PROGRAM={Path(recorded['path']).as_posix()}\n"
            )
    assert "200 bands" in qgis("run", "hsitools:info", f"--INPUT={FOLDER}/scene.tif")


@pytest.fixture
def script(qgis):
    """Runs a function of in_qgis.py in QGIS's own Python."""
    python = Path(QGIS).with_name("python3")
    if not python.exists():
        pytest.skip("QGIS's Python is not beside qgis_process")
    return lambda name: qgis(
        "-Xfaulthandler", Path(__file__).with_name("in_qgis.py"), name, FOLDER, program=python
    )


def test_a_model_passes_a_fitted_model_and_a_layer_in_memory_on(qgis, script, read):
    script("write_model")
    inputs = (f"--scene={FOLDER}/scene.tif", f"--labels={FOLDER}/training.gpkg")
    qgis("run", "chain.model3", *inputs, "--apply:map=map.tif")
    hsitools.run(
        "forest", f"{FOLDER}/scene.tif", "own.tif", labels=f"{FOLDER}/training.gpkg", trees=3, validate=False
    )
    np.testing.assert_array_equal(read("map.tif"), read("own.tif"))


def test_labels_are_what_qgis_shows(script):
    script("labels")
    copies = json.loads(Path("copies.json").read_text())

    every = pyogrio.read_dataframe(f"{FOLDER}/training.gpkg")
    assert copies.pop("plain").endswith("training.gpkg:training")
    got = {name: pyogrio.read_dataframe(path) for name, path in copies.items()}
    woods = every[every["class"] == "Woods"].geometry.tolist()
    for name in ("typed subset", "subset", "selected", "memory"):
        assert got[name].geometry.tolist() == woods and got[name].crs == every.crs, name
    assert got["edited"]["class"].tolist().count("<b>é") == 1 and len(got["edited"]) == len(every) + 1
    assert got["no crs"].crs is None and got["other crs"].crs == "EPSG:32617"
    assert all(open_labels(path, "class") for path in copies.values())


def test_results_load_with_their_styles_and_names(script):
    values = hsitools.open_cube(f"{FOLDER}/scene.tif").isel(band=[0]).assign_coords(band=["first"])
    hsitools.write_map(values, "values.tif")
    shutil.copy(f"{FOLDER}/training.gpkg", "values.gpkg")
    script("results")


def test_an_array_in_a_netcdf_file_keeps_its_wavelengths(script, cli):
    cube = hsitools.open_cube(f"{FOLDER}/scene.tif")[:, :8, :9].compute()
    cube.to_dataset(name="first").assign(second=cube[:, :, :] * 2).drop_attrs().to_netcdf(
        "a b.nc", engine="h5netcdf"
    )
    script("scenes")
