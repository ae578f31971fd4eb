import csv
from pathlib import Path

import numpy as np
import pytest
import spectral

import hsitools
from hsitools.testing import synthetic_scene


@pytest.fixture
def scene(cli):
    scene = synthetic_scene()
    scene.write("work/scene.tif")
    cli("run kmeans work/scene.tif -k 4 --bands 1-20 -o work/map.tif")
    means = [scene.values[scene.truth == value].mean(0) / 2e4 for value in (1, 2, 3, 4)]
    rows = [[f"=m{n + 1}", "ab"[n % 2], *mean] for n, mean in enumerate(means)] + [["zero", "c", *[0] * 24]]
    np.savetxt("library.csv", [["name", "kind", *scene.wavelengths], *rows], "%s", ",")
    return scene


def test_each_cluster_gets_its_material_and_the_table_reads_back(cli, read, scene):
    rows, labels = (
        cli("legend work/map.tif --library library.csv -o l.csv --json")["classes"],
        read("work/map.tif"),
    )
    library = hsitools.open_library("library.csv").values[:4, :20]
    for row in rows:
        mean = scene.values[labels == row["value"], :20].mean(0)
        angles = np.degrees(spectral.spectral_angles(mean[None, None], library))[0, 0]
        assert [match["name"] for match in row["matches"]] == [f"=m{n + 1}" for n in angles.argsort()[:3]]
        np.testing.assert_allclose(
            [match["angle"] for match in row["matches"]], np.sort(angles)[:3], atol=1e-3
        )
    with Path("l.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["match_1"] == "'" + rows[0]["matches"][0]["name"]
    cli("relabel work/map.tif l.csv -o same.tif")
    np.testing.assert_array_equal(read("same.tif"), labels)
    printed = cli("legend same.tif --library library.csv --label-field kind --continuum").output
    assert (printed.count("a (0.0°), b ("), printed.count("b (0.0°), a (")) == (1, 2)
    assert "no absorption are left out: =m1." in printed


def test_the_scene_is_found_beside_the_map_or_asked_for(cli, scene):
    Path("work").rename("moved")
    command = "legend moved/map.tif --library library.csv"
    assert "=m1 (0.0°)" in cli(command).output
    Path("moved/scene.tif").rename("other.tif")
    assert "work/scene.tif, which is not a file here now. Give --scene" in cli(command, 1).output
    synthetic_scene(40).write("moved/scene.tif")
    assert "56 × 40 pixels and the map 56 × 48" in cli(command, 1).output
    assert "=m1 (0.0°)" in cli(f"{command} --scene other.tif").output
    assert "is an input" in cli(f"{command} --scene other.tif -o library.csv --overwrite", 1).output
    assert "--library" in cli("legend moved/map.tif --scene other.tif", 2).output
