import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely

import hsitools
from hsitools.cover_words import usual_color
from hsitools.io.labels.open import open_labels
from hsitools.testing import synthetic_scene

FIELDS = {
    "class": ["oak", "pine", "water", "oak"],
    "code": [7, 8, 9, 7],
    "kind": ["tree", "tree", "wet", "tree"],
}
OWN = ["#ff0000", "#00ff00", "#ff00ff"]


def frame(**fields):
    return geopandas.GeoDataFrame(fields, geometry=shapely.points(range(4), 0), crs=32616)


def colors(source, field=None):
    return [entry.color for entry in open_labels(source, field).legend.entries]


def style(field, *categories):
    """Symbols in the forms of old and new QGIS, and then an outline."""
    layers = [
        '<prop k="color" v="{}"/><prop k="outline_color" v="1,1,1,255"/>',
        '<Option type="Map"><Option name="color" value="{},rgb:0,1,0,1"/></Option>',
        '<prop k="color" v="1,1,1,255"/><prop k="style" v="no"/><prop k="outline_color" v="{}"/>',
    ]
    listed = "".join(f'<category value="{value}" symbol="{at}"/>' for at, (value, _) in enumerate(categories))
    symbols = "".join(
        f'<symbol name="{at}"><layer>{layers[at].format(color)}</layer></symbol>'
        for at, (_, color) in enumerate(categories)
    )
    return (
        "<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>\n"
        f'<qgis><renderer-v2 type="categorizedSymbol" attr="{field}"><categories>{listed}</categories>'
        f"<symbols>{symbols}</symbols></renderer-v2></qgis>"
    )


BY_CLASS = style("class", ("oak", "255,0,0,255"), ("pine", "0,255,0,255"), ("water", "255,0,255,255"))
BY_KIND = style("kind", ("tree", "9,9,9,255"), ("wet", "8,8,8,255"))


@pytest.mark.parametrize(
    "fields",
    [
        {"color": ["#FF0000", "#00ff00", "#ff00ff", None]},
        {"class_colour": ["255,0,0", "0,255,0", "255,0,255", "255,0,0"]},
        {"Color": ["red", "lime", "magenta", "red"]},
        {"R": [255, 0, 255, 255], "G": [0, 255, 0, 0], "B": [0, 0, 255, 0]},
    ],
)
def test_colours_in_fields_are_kept(fields):
    assert colors(frame(**FIELDS, **fields), "class") == OWN


def test_a_field_of_colours_is_not_taken_for_the_class():
    assert colors(frame(name=FIELDS["class"], color=[*OWN, OWN[0]])) == OWN


def test_one_colour_for_all_is_no_choice():
    assert colors(frame(**FIELDS, fill=["#555555"] * 4), "class")[2] == usual_color("water")


def test_a_style_beside_the_file_serves_its_field_and_their_codes():
    frame(**FIELDS).to_file("labels.shp")
    Path("labels.qml").write_text(BY_CLASS)
    assert colors("labels.shp", "class") == colors("labels.shp", "code") == OWN
    Path("labels.qml").write_text(BY_KIND)
    assert len(set(colors("labels.shp", "class"))) == 3
    Path("labels.qml").write_text("<qgis")
    assert "damaged" in open_labels("labels.shp", "class").notes[0]


def test_a_geopackage_gives_the_style_of_the_layer_and_field():
    for layer in ("a", "b"):
        frame(**FIELDS).to_file("labels.gpkg", layer=layer)
    rows = [("a", BY_KIND, 1), ("a", BY_CLASS, 0), ("b", BY_CLASS.replace("255,0,0", "1,2,3"), 1)]
    with closing(sqlite3.connect("labels.gpkg")) as database, database:
        database.execute("CREATE TABLE layer_styles (f_table_name TEXT, styleQML TEXT, useAsDefault BOOLEAN)")
        database.executemany("INSERT INTO layer_styles VALUES (?, ?, ?)", rows)
    assert colors("labels.gpkg:a", "class") == OWN
    assert colors("labels.gpkg:a", "kind") == ["#090909", "#080808"]
    assert colors("labels.gpkg:b", "class")[0] == "#010203"


def test_a_raster_keeps_its_palette_unless_a_style_lies_beside_it():
    with rasterio.open("truth.tif", "w", "GTiff", 2, 1, 1, dtype="uint8") as raster:
        raster.write(np.array([[[1, 2]]], np.uint8))
        raster.write_colormap(1, {1: (255, 0, 0), 2: (0, 0, 9)})
    assert colors("truth.tif") == ["#ff0000", "#000009"]
    Path("truth.qml").write_text(
        '<qgis><pipe><rasterrenderer type="paletted"><colorPalette><paletteEntry value="2" color="#00ff00"/>'
        "</colorPalette></rasterrenderer></pipe></qgis>"
    )
    assert colors("truth.tif") == OWN[:2]


def test_an_envi_classification_keeps_its_colours():
    Path("truth.img").write_bytes(bytes([1, 2]))
    Path("truth.hdr").write_text(
        "ENVI\nsamples = 2\nlines = 1\nbands = 1\ndata type = 1\ninterleave = bsq\nbyte order = 0\n"
        "file type = ENVI Classification\nclasses = 3\nclass names = {Unclassified, Water, Forest}\n"
        "class lookup = {0, 0, 0, 255, 0, 0, 0, 255, 0}\n"
    )
    assert colors("truth.hdr") == colors("truth.img") == OWN[:2]


def test_styles_that_qgis_wrote_are_read(real_data):
    berlin = real_data / "files/enmap-berlin/landcover_berlin_point.gpkg"
    potsdam = real_data / "files/enmap-potsdam/landcover_potsdam_point.gpkg"
    for path, field in ((berlin, "level_1"), (berlin, "level_2_id"), (potsdam, "level_2")):
        assert colors(path, field)[0] == "#e60000"


def test_a_new_style_is_not_hidden_by_the_cache():
    synthetic_scene(20, 20).write("scene.tif")
    with rasterio.open("scene.tif") as scene:
        points = shapely.points([scene.xy(row, row) for row in (8, 10, 12, 14)])
        geopandas.GeoDataFrame({"class": FIELDS["class"]}, geometry=points, crs=scene.crs).to_file(
            "labels.shp"
        )
    hsitools.fit("forest", "scene.tif", labels="labels.shp", validate=False)
    Path("labels.qml").write_text(BY_CLASS)
    model = hsitools.fit("forest", "scene.tif", labels="labels.shp", validate=False)
    assert [entry.color for entry in model.legend.entries] == OWN
