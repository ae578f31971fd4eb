"""The manual builds, and its commands and code run."""

import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import spectral

import hsitools

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


# Where the manual sends its reader to a GIS, the sample's truth does the work.
FILL_IN_POINTS = """
import geopandas, rasterio
points = geopandas.read_file("points.gpkg")
with rasterio.open("truth.tif") as truth:
    points["reference"] = [value or None for (value,) in truth.sample(points.get_coordinates().values)]
points.to_file("points.gpkg")
"""


def write_the_reader_s_own_files():
    """Stand-ins, made from the sample, for a library, field plots and a scan with its references."""
    cube, random = hsitools.open_cube("scene.tif"), np.random.default_rng(0)
    counts, header = cube.transpose("y", "x", ...).values, {"wavelength": cube.wavelength.values.tolist()}
    minerals = ("Kaolinite", "Alunite", "Calcite", "Talc")
    names = {"spectra names": [f"{name} {n}" for name in minerals for n in (1, 2)]}
    spectral.envi.SpectralLibrary(counts[::20, 70], header | names).save("minerals")
    rows, columns = random.integers(145, size=(2, 60))
    with rasterio.open("scene.tif") as scene:
        places = geopandas.points_from_xy(*scene.xy(rows, columns), crs=scene.crs)
    nitrogen = counts[rows, columns, 45] / counts[rows, columns, 30]
    geopandas.GeoDataFrame({"nitrogen": nitrogen}, geometry=places).to_file("plots.gpkg")
    for name, values in {
        "leaf": counts,
        "white": counts[:9] * 0 + 10_000,
        "dark": counts[:9] * 0 + 90,
    }.items():
        spectral.envi.save_image(f"{name}.hdr", values.astype(np.uint16), interleave="bil", metadata=header)


def run(*command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, f"{command[-1]}\n{result.stdout}{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_s_blocks_run_in_order(cli, page):
    """The Python blocks of a page share their variables. Installing is left to the tests of plugins."""
    if os.name == "nt" and "```bash" in page.read_text("utf-8"):
        pytest.skip("needs a POSIX shell")
    cli("sample")
    steps = ["import subprocess"]
    if page.stem == "index":
        write_the_reader_s_own_files()
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            steps.append(code)
        elif "pip install" not in code:
            steps.append(f"subprocess.run(['bash', '-euc', {code!r}], check=True)")
            if page.stem == "index" and code.startswith("hsitools points"):
                steps.append(FILL_IN_POINTS)
    run(sys.executable, "-c", "\n".join(steps))


def test_each_job_of_the_readme_starts_as_one_that_is_run():
    jobs = re.findall(r"\(docs/index.md#.*\| `(hsitools .*)` \|", (ROOT / "README.md").read_text("utf-8"))
    blocks = "".join(code for _, code in BLOCK.findall((ROOT / "docs/index.md").read_text("utf-8")))
    assert len(jobs) == 7
    assert [job for job in jobs if job not in blocks] == []


def test_the_manual_builds_in_strict_mode(tmp_path):
    run(
        sys.executable,
        "-m",
        "mkdocs",
        "build",
        "--strict",
        "-f",
        ROOT / "mkdocs.yml",
        "-d",
        tmp_path / "site",
    )
    assert "--fuzzifier" in (tmp_path / "site/commands/index.html").read_text("utf-8")
    assert "hsitools_open" in (tmp_path / "site/python/index.html").read_text("utf-8")
    reference = (tmp_path / "site/python/index.html").read_text("utf-8")
    for package in ("hsitools", "hsitools.stages", "hsitools.io.readers", "hsitools.testing"):
        names = import_module(package).__all__
        assert not [name for name in names if f'id="{package}.{name}"' not in reference]
