"""A little of everything that hsitools asks of its dependencies. CI runs this at their minimum versions too.

So it needs only pytest, and the extras `sample`, `cluster` and `view`.
"""

import ast
import importlib.metadata
import json
import re
import subprocess
import sys
import tomllib
import urllib.request
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import xarray as xr

import hsitools
from hsitools.testing import synthetic_scene

ROOT = Path(__file__).parents[1]
SCENE = synthetic_scene()
PLANES = SCENE.values.transpose(2, 0, 1)


def is_the_truth(labels):
    """Whether clusters are the scene's four materials, in any order."""
    return len(set(zip(np.ravel(labels), SCENE.truth.ravel(), strict=True))) == len(np.unique(labels)) == 4


def test_every_imported_package_is_declared_with_a_minimum():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["sample"], *extras["cluster"], *extras["view"]]
    assert all(">=" in line for line in wanted)
    declared = {
        name.replace("-", "_") for line in wanted for name in re.findall(r"[\w-]+", line.split(">")[0])
    }
    imported = set()
    for file in [*ROOT.glob("hsitools/**/*.py"), *ROOT.glob("plugins/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    packages = importlib.metadata.packages_distributions()
    used = {packages[name][0].lower().replace("-", "_") for name in imported if name in packages}
    # Dask and fsspec name the versions of these two that suit them.
    assert used - declared - {"hsitools"} == {"cloudpickle", "aiohttp"}


def test_the_commands_from_the_sample_to_polygons(cli, read):
    assert "--fuzzifier" in cli("run edfcc --help").stdout
    cli("sample")
    SCENE.write("scene.tif", compress="deflate", tiled=True, blockxsize=16, blockysize=16)
    assert "24" in cli("info scene.tif").stdout
    cli("run kmeans scene.tif -k 4 -o map.tif --report map.html --confidence c.tif --tile-size 20")
    assert is_the_truth(read("map.tif")) and "data:image" in Path("map.html").read_text("utf-8")
    cli("apply map.model scene.tif -o again.tif")
    assert np.array_equal(read("again.tif"), read("map.tif"))
    assert "Mapped area" in cli("legend map.tif -o legend.csv").stdout
    cli("relabel map.tif legend.csv --sieve 2 -o clean.tif")
    cli("vectorize map.tif -o map.gpkg")
    assert hsitools.evaluate("map.tif", SCENE.write_truth("truth.tif")).oa == 1
    assert len(hsitools.plot("map.tif").get_legend().texts) == 4


@pytest.mark.parametrize("method", ["svm", "forest"])
def test_a_classifier_learns_from_polygons_in_another_crs(cli, read, method):
    import pyproj

    to_degrees = pyproj.Transformer.from_crs(32633, 4326, always_xy=True).transform
    features = []
    for row, column in np.ndindex(16, 18):
        corners = [(0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9), (0.1, 0.1)]
        ring = [to_degrees(*SCENE.grid.transform @ (3 * column + x, 3 * row + y)) for x, y in corners]
        shape, value = {"type": "Polygon", "coordinates": [ring]}, int(SCENE.truth[3 * row, 3 * column])
        features.append({"type": "Feature", "geometry": shape, "properties": {"class": value}})
    Path("labels.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    cli(f"run {method} {SCENE.write('scene.tif')} --labels labels.geojson -o map.tif")
    assert (read("map.tif") == SCENE.truth).mean() > 0.99


def test_an_index_of_the_catalogue_is_computed(cli, read):
    cli(f"run index {SCENE.write('scene.tif')} --formula NDVI -o ndvi.tif")
    nir, red = PLANES[[5, 3]].astype(float)
    assert np.allclose(read("ndvi.tif"), (nir - red) / (nir + red), atol=1e-6)


def write_hdf5(path):
    with h5py.File(path, "w") as root:
        root.create_dataset("cube", data=SCENE.values, chunks=(16, 16, 24), compression="gzip", shuffle=True)
        root["wavelength"] = SCENE.wavelengths


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.tif", SCENE.write),
        ("a.h5", write_hdf5),
        ("a.mat", lambda path: scipy.io.savemat(path, {"cube": SCENE.values})),
        ("a.nc", lambda path: SCENE.cube().to_dataset(name="cube").to_netcdf(path, engine="h5netcdf")),
        ("a3.nc", lambda path: SCENE.cube().to_dataset(name="cube").to_netcdf(path, engine="scipy")),
        ("a.zarr", lambda path: SCENE.cube().to_dataset(name="cube").to_zarr(path, consolidated=False)),
    ],
)
def test_each_library_s_format_is_read(name, write):
    write(name)
    assert np.array_equal(hsitools.open_cube(name), PLANES)


@pytest.mark.parametrize("name", ["b.zarr", "b.tif", "b.hdr"])
def test_a_scene_is_converted(cli, name):
    cli(f"convert {SCENE.write('a.tif')} -o {name}")
    assert np.array_equal(hsitools.open_cube(name), PLANES)


@pytest.mark.parametrize("address", ["http://{host}/bucket/a.h5", "s3://bucket/a.h5"])
def test_a_file_on_a_server_is_read(host, bucket, address):
    write_hdf5("bucket/a.h5")
    assert np.array_equal(hsitools.open_cube(address.format(host=host)), PLANES)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3]])
def test_a_cube_is_selected_by_wavelength(order):
    centres = np.arange(500.0, 2900, 100)[[*order, *range(4, 24)]]
    cube = hsitools.open_cube(replace(SCENE, wavelengths=centres).write("a.tif"))
    assert cube.sel(wavelength=slice(550, 750)).band.values.tolist() == [2, 3]
    assert np.array_equal(cube.sel(wavelength=590, method="nearest"), PLANES[order.index(1)])
    assert (cube[:3] - cube.sel(band=[1, 2])).shape == (2, 48, 56)
    assert xr.concat([cube[:2], cube[2:]], "band").sel(wavelength=800).band == 4


def test_lazy_arrays_go_through_cached_layers(probe):
    cube = (hsitools.open_cube(SCENE.write("a.tif")) * 2).chunk(y=20, x=20)
    model = hsitools.fit("probe", cube, clusters=4)
    labels = model.predict(cube, tile_size=20)
    assert np.array_equal(labels, model.predict(cube.compute())) and len(np.unique(labels)) == 4
    hsitools.write_map(labels, "map.tif")
    hsitools.write_features(model, "a.tif", "features.zarr")
    stored = xr.open_zarr("features.zarr", consolidated=False)["features"]
    assert np.allclose(stored, model.features("a.tif"))


def test_the_viewer_serves_its_page():
    with hsitools.view(SCENE.write("a.tif"), SCENE.write_truth("truth.tif"), browser=False) as viewer:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"56 \xc3\x97 48 pixels" in direct.open(viewer.url).read()


def test_a_cluster_maps_a_scene(read):
    from distributed import Client

    address = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, worker_dashboard_address="127.0.0.1:0", **address):
        hsitools.run("kmeans", SCENE.write("a.tif"), output="map.tif", clusters=4, tile_size=20)
    assert is_the_truth(read("map.tif"))


def test_weights_are_found_in_the_hub_s_cache(monkeypatch):
    from hsitools_fcn8s_ssae import weights

    folder = Path("hub", f"models--{weights.REPOSITORY.replace('/', '--')}", "snapshots", weights.REVISION)
    folder.mkdir(parents=True)
    (folder / weights.FILE).touch()
    monkeypatch.setenv("HF_HUB_CACHE", "hub")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    script = "from hsitools_fcn8s_ssae.weights import _from_hub; print(_from_hub().parent.name)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == weights.REVISION


def test_the_machine_s_limits_and_the_cache_folder_are_found(monkeypatch):
    from hsitools.engine.machine import cores, memory_limit
    from hsitools.engine.settings import cache_folder

    monkeypatch.delenv("HSITOOLS_CACHE_DIR")
    assert cores() >= 1 and memory_limit() > 1 << 20 and "hsitools" in cache_folder(None).parts
