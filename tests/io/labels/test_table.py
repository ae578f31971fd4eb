from pathlib import Path

import numpy as np
import pytest
import shapely
from labelling import GRID, TWO, UTM, painted, two, write_vector
from pyproj import Transformer

from hsitools import HsiError
from hsitools.io.labels.training import read_labels


@pytest.mark.parametrize(
    "text",
    [
        "x,y,class\n400025.5,5799965.5,1\n400305,5799795,2\n",
        "\ufeffX;Y;Class\r\n400025,5;5799965,5;1\r\n400305,0;5799795,0;2\r\n;;\r\n",
        "Plots, May\n\nEasting (m);Northing (m);cover\n400.025,50;5.799.965,50;1,0\n400.305;5.799.795;2,0\n",
        'id,x,y,class\n1,"400,025","5,799,965",1\n2,"400,305","5,799,795",2\n3,400100,5799900,NA\n4,,,2\n',
        "Easting (m, UTM);Northing (m, UTM);class\n400025;5799965;1\n400305;5799795;2\n",
        "class\tPOINT_Y\tPOINT_X\n1\t5 799 965\t400 025\n2\t5 799 795\t400 305\n",
        "Latitude,Longitude,class\n{0[1]},{0[0]},1\n{1[1]}°,{1[0]}°,2\n",
    ],
)
def test_tables_as_spreadsheets_save_them(text):
    project = Transformer.from_crs(UTM, 4326, always_xy=True).transform
    text = text.format(project(400_025, 5_799_965), project(400_305, 5_799_795))
    Path("a.csv").write_bytes(text.encode())
    labels = read_labels("a.csv", [GRID])
    assert (list(labels.rows), list(labels.columns), labels.legend.names) == ([3, 20], [2, 30], ["1", "2"])
    assert any("no CRS" in note for note in labels.notes) != text.startswith("Lat")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,class\n13.53,52.34,a\n13.54,52.33,b", "name the columns lon and lat"),
        ("lon,lat,class\n400025,5799965,a", "row 2.*name the columns x and y"),
        ("lon,lat,class\n52.34,13.53,a\n52.33,13.54,b", "swapped"),
        ("x;y;class\n400,025;799,965;a", "row 2.*decimals or thousands"),
        ("x,y,class\n400025,5799965,a\n400305,north,b", "row 3: 'north'"),
        ("a,b,class\n1,2,a", "'a,b,class'.*lon and lat"),
        ("x,y,class\n", "no points"),
    ],
)
def test_unclear_tables_name_the_cause(text, message):
    Path("a.csv").write_text(text)
    with pytest.raises(HsiError, match=message):
        read_labels("a.csv", [GRID])


def test_polygons_in_a_csv_as_qgis_exports_them():
    options = {"layer_options": {"GEOMETRY": "AS_WKT"}}
    table = read_labels(write_vector("a.csv", TWO, {"class": [1, 2]}, **options), [GRID])
    layer = read_labels(write_vector("a.gml", TWO, {"class": [1, 2]}), [GRID])
    np.testing.assert_array_equal(painted(table), painted(layer))
    Path("a.csv").write_text("WKT,class\nPOINT (1 2),a\nnorth field,b\n")
    with pytest.raises(HsiError, match=r"row 3.*not WKT"):
        read_labels("a.csv", [GRID])


def test_a_polygon_of_many_vertices_in_a_csv():
    path = write_vector(
        "a.csv", shapely.segmentize(TWO, 0.001), {"c": [1, 2]}, layer_options={"GEOMETRY": "AS_WKT"}
    )
    assert max(map(len, Path(path).read_text().splitlines())) > 2**17
    assert (painted(read_labels(path, [GRID])) == two()).all()
