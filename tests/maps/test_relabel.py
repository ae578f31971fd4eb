import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
from click.testing import CliRunner
from xarray import DataArray

from hsitools import HsiError, Legend, relabel, write_legend
from hsitools.cli import main
from hsitools.io.rasters.legends import read_stored
from hsitools.legend import Entry
from hsitools.maps.table import Table
from hsitools.testing import synthetic_scene

CLUSTERS = Legend.build([1, 2, 3], clusters=True)


def edits(text, legend=CLUSTERS):
    Path("legend.csv").write_text(text, encoding="utf-8")
    return Table.read("legend.csv").edit(legend)


def pixels(path):
    with rasterio.open(path) as result:
        return result.read(1).tolist()


def test_the_commands_take_clusters_to_a_named_clean_map(save_map):
    def hsitools(command):
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    save_map([[1, 1, 2, 2], [1, 3, 2, 0], [1, 1, 4, 4]])
    assert "Cluster 4" in hsitools("legend map.tif -o legend.csv")
    table = Path("legend.csv").read_text(encoding="utf-8-sig")
    assert table.splitlines()[:2] == ["value,name,color,pixels,area_ha", "1,Cluster 1,#2f7ed8,5,0.2"]
    Path("legend.csv").write_text(table.replace("Cluster 2", "[red]Crop").replace("Cluster 4", "[red]Crop"))
    assert "[red]Crop" in hsitools("relabel map.tif legend.csv -o named.tif --sieve 4")
    assert pixels("named.tif") == [[1, 1, 2, 2], [1, 1, 2, 0], [1, 1, 2, 2]]
    classes = json.loads(hsitools("legend named.tif --json"))["classes"]
    assert [(row["name"], row["pixels"]) for row in classes] == [
        ("Cluster 1", 6),
        ("[red]Crop", 5),
        ("Cluster 3", 0),
    ]
    assert not read_stored("named.tif").legend.clusters
    assert "2 polygons" in hsitools("vectorize named.tif -o named.gpkg")


def test_an_unedited_table_changes_nothing_and_holds_no_formula(save_map, awkward_names):
    names = [*awkward_names, " padded ", "two\nlines", "AB", "Ab"]
    legend = Legend.build(range(250, 250 + len(names)), names)
    write_legend(save_map([legend.values], legend=legend), "legend.csv")
    with Path("legend.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
    relabel("map.tif", "legend.csv", output="same.tif")
    assert read_stored("same.tif").legend == legend
    assert pixels("same.tif") == pixels("map.tif")


def test_merged_rows_take_the_lowest_value_and_the_edited_colour():
    legend, lookup = edits("NAME;Value;Colour\nwater;3,0;Navy\n;;\nWater;1;#2F7ED8\nLand;2;00ff00\n")
    assert legend == Legend((Entry(1, "Water", "#000080"), Entry(2, "Land", "#00ff00")))
    assert lookup.tolist() == [0, 1, 2, 1]


def test_a_new_map_keeps_its_provenance_but_not_the_key_of_its_run(save_map):
    save_map([[1, 1, 2]], tags={"HSITOOLS_METHOD": "kmeans", "HSITOOLS_KEY": "abc"})
    relabel("map.tif", output="clean.tif", sieve=2)
    with rasterio.open("clean.tif") as result:
        tags = result.tags()
    assert (tags["HSITOOLS_METHOD"], "HSITOOLS_KEY" in tags) == ("kmeans", False)
    assert json.loads(tags["HSITOOLS_RELABEL"]) == [{"merged": {}, "sieve": 2}]


def test_new_colours_alone_leave_a_cluster_map():
    assert edits("value,name,color\n1,Cluster 1,red\n2,Cluster 2,\n3,Cluster 3,\n")[0].clusters


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,a\n2,b\n", r"no row for the value 3 \(Cluster 3\)"),
        ("1,a\n2,b\n\n2,c\n3,d\n", "row 5: the value 2 is also in row 3"),
        ("1,a\n,b\n3,c\n", "row 3: the value is missing"),
        ("1,a\n2.5,b\n3,c\n", "row 3: the value '2.5'"),
        ("1,a\n2,b\n3,c\n4,d\n", "row 5: the map has no class 4"),
        ("1,a\n2,\n3,c\n", "row 3: class 2 has no name"),
        ("1,a,#12345\n2,b\n3,c\n", "row 2: '#12345' is not a colour"),
    ],
)
def test_a_bad_row_is_named(rows, message):
    with pytest.raises(HsiError, match=message):
        edits("value,name,color\n" + rows)


def test_another_programs_map_keeps_its_colours_and_nodata():
    with rasterio.open("other.tif", "w", "GTiff", 4, 1, 1, dtype="uint8", nodata=255) as raster:
        raster.write(np.array([[[3, 7, 255, 7]]], np.uint8))
        raster.write_colormap(1, {value: (value, 0, 9) for value in range(256)})
    assert [list(row.values()) for row in write_legend("other.tif")] == [
        [3, "3", "#030009", 1, None],
        [7, "7", "#070009", 2, None],
    ]
    Path("legend.csv").write_text("value,name\n3,Oak\n5,Ash\n7,Pine\n")
    relabel("other.tif", "legend.csv", output="named.tif")
    assert pixels("named.tif") == [[3, 7, 0, 7]]


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("relabel map.tif --sieve 2 -o map.tif --overwrite", 1, "is an input"),
        ("relabel map.tif --sieve 0 -o new.tif", 2, "--sieve"),
        ("relabel map.tif -o new.tif", 2, "nothing to change"),
        ("relabel map.tif absent.csv -o new.tif", 1, "absent.csv"),
        ("relabel map.tif --sieve 2 -o new.png", 1, ".tif"),
        ("legend map.tif -o edited.csv", 1, "--overwrite"),
        ("legend map.tif -o legend.xlsx", 1, ".csv"),
        ("legend absent.tif -o legend.csv", 1, "absent.tif"),
        ("legend scene.tif -o legend.csv", 1, "3 bands"),
        ("vectorize map.tif -o out.shp", 1, ".gpkg"),
    ],
)
def test_bad_commands_change_nothing(save_map, command, status, message):
    save_map([[1, 2]])
    Path("edited.csv").write_text("an hour's work")
    rasterio.open("scene.tif", "w", "GTiff", 2, 2, 3, dtype="uint8").close()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert (result.exit_code, message in result.stderr) == (status, True), result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_dict_names_and_merges_without_a_table(save_map):
    save_map([[1, 2], [3, 4]])
    classes = relabel("map.tif", {2: "Crop", np.uint8(4): "Crop"}, output="named.tif")
    assert [row["name"] for row in classes] == ["Cluster 1", "Crop", "Cluster 3"]
    assert pixels("named.tif") == [[1, 2], [3, 2]]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({9: "Crop"}, "no class 9"),
        ({"1": "Crop"}, "no class '1'"),
        ({1: 2}, "cannot name"),
        ({1: " "}, "cannot name"),
    ],
)
def test_a_wrong_dict_is_refused(save_map, names, message):
    save_map([[1, 2]])
    with pytest.raises(HsiError, match=message):
        relabel("map.tif", names, output="named.tif")
    assert not Path("named.tif").exists()


def test_one_table_serves_maps_with_and_without_unclassified(save_map):
    tags = {"HSITOOLS_MODEL": "0123456789abcdef"}
    save_map([[1, 2]], "without.tif", Legend.build([1, 2]), tags=tags)
    save_map([[1, 3]], "with.tif", Legend.build([1, 2, 3], ["1", "2", "Unclassified"]), tags=tags)
    for source, row, names in [
        ("with", "", ["Oak", "Ash", "Unclassified"]),
        ("without", "3,Other", ["Oak", "Ash"]),
    ]:
        Path("legend.csv").write_text(f"value,name\n1,Oak\n2,Ash\n{row}")
        assert [
            row["name"] for row in relabel(f"{source}.tif", "legend.csv", output=f"{source}2.tif")
        ] == names


def test_a_cluster_takes_a_colour_that_suits_its_first_name(save_map):
    save_map([[1, 2, 3, 4, 5, 6]])
    rows = write_legend("map.tif", "legend.csv")
    table = (
        Path("legend.csv")
        .read_text(encoding="utf-8-sig")
        .replace(rows[3]["color"], "")
        .replace(rows[5]["color"], "pink")
    )
    for value, name in enumerate(["Forest", "Plot A", "Water", "Grass", "Soil", "Sand"], 1):
        table = table.replace(f"Cluster {value}", name)
    Path("legend.csv").write_text(table)
    colors = [row["color"] for row in relabel("map.tif", "legend.csv", output="named.tif")]
    assert colors == ["#1f7a3a", rows[1]["color"], "#2b6fd0", rows[3]["color"], "#a9784a", "#ffc0cb"]
    renamed = relabel("named.tif", {1: "Lake", 2: "Road"}, output="again.tif")
    assert [row["color"] for row in renamed] == colors


def test_a_colour_that_was_chosen_for_a_cluster_outlasts_its_naming(save_map):
    save_map([[1, 2]], legend=Legend.build([1, 2], None, ["#123456", None], clusters=True))
    assert relabel("map.tif", {1: "Forest"}, output="named.tif")[0]["color"] == "#123456"


def test_a_legend_sends_classes_to_nodata(save_map, cli):
    save_map([[1, 1, 2, 3], [1, 4, 4, 3]])
    Path("legend.csv").write_text("value,name\n1,No data\n2,Crop\n3,Crop\n4,NODATA\n")
    result = cli("relabel map.tif legend.csv -o named.tif --sieve 2")
    assert "Cluster 1, Cluster 4" in result.stderr
    assert pixels("named.tif") == [[0, 0, 2, 2], [0, 0, 0, 2]]
    assert read_stored("named.tif").legend.names == ["Crop"]
    relabel("map.tif", {3: None}, output="dict.tif")
    assert pixels("dict.tif") == [[1, 1, 2, 0], [1, 4, 4, 0]]
    with pytest.raises(HsiError, match="every class"):
        relabel("map.tif", dict.fromkeys(range(1, 5)), output="none.tif")


def test_a_class_that_a_map_already_calls_no_data_stays_a_class(save_map):
    write_legend(save_map([[1, 2]], legend=Legend.build([1, 2], ["No data", "Land"])), "legend.csv")
    relabel("map.tif", "legend.csv", output="same.tif")
    assert pixels("same.tif") == [[1, 2]]


def test_an_array_may_lack_the_classes_that_its_model_need_not_give():
    legend = replace(Legend.build([1, 2, 3], "abc"), optional=frozenset({2, 3}))
    labels = DataArray([[1, 3]], dims=("y", "x"), attrs={"legend": json.dumps(legend.to_json())})
    rows = relabel(labels, {1: "z"}, output="named.tif")
    assert [(row["name"], row["pixels"]) for row in rows] == [("z", 1), ("c", 1)]


def test_a_legend_sends_a_class_to_nodata_while_mapping(cli, read):
    synthetic_scene(30, 30).write("scene.tif")
    cli("run fcm scene.tif -k 3 -o all.tif --memberships all_shares.tif")
    Path("legend.csv").write_text("value,name\n1,A\n2,nodata\n3,B\n")
    extras = "--confidence sure.tif --memberships shares.tif --report page.html"
    cli(f"apply all.model scene.tif --legend legend.csv -o some.tif {extras}")
    kept = np.isin(read("all.tif"), (1, 3))
    np.testing.assert_array_equal(read("some.tif"), read("all.tif") * kept)
    with rasterio.open("all_shares.tif") as before, rasterio.open("shares.tif") as after:
        expected = np.where(kept, before.read((1, 3)), np.nan)
        np.testing.assert_allclose(after.read(), expected, atol=1e-6)
    np.testing.assert_allclose(read("sure.tif"), expected.max(axis=0), atol=1e-6)
