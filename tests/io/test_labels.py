import json
from functools import partial
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.features
import rasterio.shutil
import scipy.io
import shapely
import xarray
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Transformer
from rasterio.crs import CRS

import hsitools
from hsitools import Grid, HsiError, Legend
from hsitools.fitting import fit as fitting
from hsitools.fitting.data import Training
from hsitools.fitting.recipe import Recipe
from hsitools.io.burn import burn
from hsitools.io.labels import training
from hsitools.io.labels.training import read_labels
from hsitools.io.mask import open_mask
from hsitools.io.open import open_band
from hsitools.maps.write import write_labels

UTM = CRS.from_epsg(32633)
TRANSFORM = Affine(10, 0, 400_000, 0, -10, 5_800_000)
GRID = Grid(40, 60, TRANSFORM, UTM)
ROTATED = Grid(40, 60, TRANSFORM @ Affine.rotation(53), UTM)
box, point = shapely.box, shapely.Point
TWO = [box(2, 3, 8, 9), box(30, 20, 40, 30)]


def write_vector(path, shapes, fields, crs=UTM, grid=GRID, **options):
    """`shapes` are in the grid's (column, row) coordinates."""

    def place(points):
        x, y = grid.transform @ points.T if grid.transform else points.T
        if crs and grid.crs:
            x, y = Transformer.from_crs(grid.crs, crs, always_xy=True).transform(x, y)
        return np.column_stack([x, y])

    wkb = shapely.to_wkb(shapely.transform(np.array(shapes, dtype=object), place))
    columns = [np.array(cells, object if isinstance(cells[0], str) else None) for cells in fields.values()]
    pyogrio.raw.write(
        path, wkb, columns, list(fields), crs=crs and str(crs), geometry_type="Unknown", **options
    )
    return path


def write_raster(path, values, transform=TRANSFORM, crs=UTM, nodata=None):
    with rasterio.open(
        path, "w", "GTiff", *values.shape[::-1], 1, crs, transform, values.dtype, nodata
    ) as file:
        file.write(values, 1)
    return path


def painted(labels, grid=GRID, scene=0):
    values, own = np.zeros(grid.shape, int), labels.scene == scene
    values[labels.rows[own], labels.columns[own]] = labels.legend.values[labels.classes[own]]
    return values


def two(first=1, second=2, dtype=int):
    values = np.zeros(GRID.shape, dtype)
    values[3:9, 2:8], values[20:30, 30:40] = first, second
    return values


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6))
def test_polygons_cover_the_pixels_that_gdal_burns(seed):
    random = np.random.default_rng(seed)
    tangled = shapely.Polygon(random.uniform(-20, 80, (7, 2)))
    centre = point(random.uniform(0, 40, 2))
    for polygon in (tangled, centre.buffer(15).difference(centre.buffer(6))):
        expected = rasterio.features.rasterize([polygon], GRID.shape) > 0
        if expected.any():
            assert (burn(np.array([polygon]), GRID).covered(GRID.whole) == expected).all()


@pytest.mark.parametrize("grid", [GRID, ROTATED])
@pytest.mark.parametrize(
    ("name", "crs"),
    [("a.gpkg", UTM), ("a b.shp", "EPSG:3035"), ("a.geojson", "EPSG:4326"), ("a.fgb", "EPSG:3857")],
)
def test_polygons_in_any_format_and_crs(name, crs, grid):
    labels = read_labels(Path(write_vector(name, TWO, {"kind": ["Wald", "Äcker"]}, crs, grid)), [grid])
    assert (painted(labels) == two()).all()
    assert labels.legend.names == ["Wald", "Äcker"]
    assert len(set(labels.groups)) == 2
    assert labels.notes == []
    assert len(labels.files) == (5 if name.endswith("shp") else 1)


def test_polygons_that_share_an_edge_through_centres_do_not_clash():
    shapes = [box(0, 0, 5.5, 5.5), box(5.5, 0, 10, 5.5), box(0, 5.5, 10, 10)]
    labels = read_labels(write_vector("a.gpkg", shapes, {"c": [1, 2, 3]}), [GRID])
    assert len(labels.rows) == 100
    assert labels.notes == []


def test_multi_geometries_lines_and_tiny_polygons():
    shapes = [
        shapely.MultiPolygon(TWO),
        shapely.MultiPoint([(50.5, 1.5), (50.6, 1.6), (55.2, 35.9)]),
        box(20.1, 5.1, 20.3, 5.3),
        shapely.GeometryCollection([shapely.LineString([(-1e7, 38.5), (4.5, 38.5)])]),
    ]
    labels = read_labels(write_vector("a.gpkg", shapes, {"c": [1, 2, 3, 4]}), [GRID])
    expected = two(1, 1)
    expected[[1, 35], [50, 55]], expected[5, 20], expected[38, :5] = 2, 3, 4
    assert (painted(labels) == expected).all()
    assert len(labels.rows) == np.count_nonzero(expected)
    assert len(set(labels.groups[labels.classes == 0])) == 2


def test_the_larger_of_two_tiny_polygons_has_the_pixel():
    shapes = [box(1, 1, 1.4, 1.9), box(1.6, 1, 1.7, 1.1), box(5, 5, 6, 6)]
    labels = read_labels(write_vector("a.gpkg", shapes, {"c": [1, 2, 2]}), [GRID])
    assert painted(labels)[1, 1] == 1
    assert labels.summary()["features_on_another_class"] == 1


def test_the_fate_of_every_feature_is_reported():
    shapes = [
        *TWO,
        box(6, 3, 10, 9),
        box(32, 22, 34, 24),
        box(100, 0, 110, 5),
        point(50, 5),
        None,
        point(1, 1),
    ]
    names = ["a", "b", "c", "b", "far", "wet", "a", ""]
    labels = read_labels(write_vector("a.gpkg", shapes, {"class": names}), [GRID])
    assert not painted(labels)[3:9, 6:8].any()
    labels = labels.on_valid(labels.columns != 50)
    summary = json.loads(json.dumps(labels.summary()))
    assert {row["name"]: row["pixels"] for row in summary["classes"]} == {"a": 24, "b": 100, "c": 12}
    fates = {"outside": 1, "on_nodata": 1, "on_another_class": 2, "without_class": 1, "without_geometry": 1}
    assert {fate: summary[f"features_{fate}"] for fate in fates} == fates
    notes = " ".join(labels.notes)
    assert "outside the scene (FID 5)" in notes
    assert "no pixel on the scene: far" in notes
    assert "wholly on nodata: wet" in notes


def test_spellings_of_one_name_are_one_class():
    names = ["Forest", "forest ", "Forest", "Fôret", "Fo\u0302ret\u200b"]
    labels = read_labels(write_vector("a.gpkg", [point(x, 1) for x in range(5)], {"class": names}), [GRID])
    assert labels.legend.names == ["Forest", "Fôret"]
    assert "'Forest' = 'forest '" in labels.notes[0]


@pytest.mark.parametrize("kind", [int, float, str])
def test_codes_keep_their_values_or_live_on_as_names(kind):
    codes = [kind(code) for code in (0, 7, 300, 70_000, -2)]
    labels = read_labels(write_vector("a.gpkg", [point(x, 1) for x in range(5)], {"class": codes}), [GRID])
    assert dict(zip(labels.legend.names, labels.legend.values, strict=True)) == {
        **{"7": 7, "300": 300},
        **{"-2": 301, "0": 302, "70000": 303},
    }
    assert list(painted(labels)[1, :5]) == [302, 7, 300, 303, 301]
    assert "0 is 302" in labels.notes[0]


def test_more_than_255_classes():
    shapes = [point(index % 60, index // 60) for index in range(400)]
    labels = read_labels(write_vector("a.gpkg", shapes, {"c": [f"c{i:03}" for i in range(400)]}), [GRID])
    assert list(painted(labels).flat[:400]) == list(range(1, 401))


@pytest.mark.parametrize(
    "others",
    [{"id": [1, 2]}, {"area": [36.0, 100.0]}, {"height": [1.5, 2.0]}, {"site": ["x", "x"]}, {"n": ["", ""]}],
)
def test_the_only_possible_field_is_used(others):
    labels = read_labels(write_vector("a.gpkg", TWO, {**others, "cover": ["a", "b"]}), [GRID])
    assert labels.legend.names == ["a", "b"]


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ({"code": [1, 2], "name": ["a", "b"]}, None, r"--label-field: 'code' \(1, 2\), 'name' \(a, b\)"),
        ({"name": ["a", "b"]}, "kind", "no field 'kind'.*'name'"),
        ({"id": [1, 2]}, None, "--label-field: 'id'"),
        ({"id": [1, 2], "class": ["", ""]}, None, "'class' of a.gpkg is empty"),
        ({"id": [1, 2], "class": ["a", "A"]}, None, "single class on the scene, 'a'"),
        ({}, None, "no field"),
    ],
)
def test_an_unclear_class_field_is_an_error(fields, field, message):
    with pytest.raises(HsiError, match=message):
        read_labels(write_vector("a.gpkg", TWO, fields), [GRID], field)


def test_a_layer_is_named_where_there_are_several():
    write_vector("a.gpkg", TWO, {"Class": [1, 2]}, layer="old")
    write_vector("a.gpkg", TWO, {"Class": [3, 4]}, layer="new")
    with pytest.raises(HsiError, match="layers old, new"):
        read_labels("a.gpkg", [GRID])
    assert (painted(read_labels("a.gpkg:new", [GRID], "class")) == two(3, 4)).all()


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson"])
def test_a_missing_crs_is_assumed_aloud(name):
    labels = read_labels(write_vector(name, TWO, {"c": [1, 2]}, crs=None), [GRID])
    assert (painted(labels) == two()).all()
    assert "taken to have the scene's, EPSG:32633" in labels.notes[0]
    with pytest.raises(HsiError, match="scenes have several"):
        read_labels(name, [GRID, Grid(40, 60, TRANSFORM, CRS.from_epsg(32632))])


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("down", [1, -1])
def test_pixel_coordinates_on_a_scene_without_georeferencing(down):
    write_vector("a.shp", TWO, {"c": [1, 2]}, crs=None, grid=Grid(40, 60, Affine.scale(1, down)))
    assert (painted(read_labels("a.shp", [Grid(40, 60)])) == two()).all()
    with pytest.raises(HsiError, match="no georeferencing"):
        read_labels(write_vector("b.gpkg", TWO, {"c": [1, 2]}, "EPSG:4326"), [Grid(100, 100)])


def test_unusable_labels_name_the_cause():
    elsewhere = Grid(40, 60, TRANSFORM, CRS.from_epsg(32616))
    for source in (write_vector("a.gpkg", TWO, {"c": [1, 2]}), write_raster("a.tif", two(dtype="u1"))):
        with pytest.raises(HsiError, match=r"does not overlap.*EPSG:32633.*EPSG:32616"):
            read_labels(source, [elsewhere])
    labels = read_labels("a.gpkg", [GRID])
    with pytest.raises(HsiError, match=r"(?s)single class.*nodata"):
        labels.on_valid(labels.classes == 0)
    with pytest.raises(HsiError, match=r"Every pixel.*nodata"):
        labels.on_valid(labels.classes < 0)
    Path("cut.gpkg").write_bytes(Path("a.gpkg").read_bytes()[:50])
    causes = {
        "none.shp": "does not exist",
        "cut.gpkg": "cannot be read",
        write_vector("same.gpkg", [TWO[0]] * 2, {"c": [1, 2]}): "claimed by two classes",
        write_raster("zero.tif", two(0, 0, "u1")): "no label on the scene",
        write_raster("blurred.tif", two(1, 1.5, "f4")): "such as 1.5",
    }
    for source, cause in causes.items():
        with pytest.raises(HsiError, match=cause):
            read_labels(source, [GRID])


def test_a_raster_keeps_its_names_and_colours():
    legend = Legend.build([1, 2, 9], ["Oak", "Ash", "Unused"], ["#112233", "#445566", "#778899"])
    write_labels("a.tif", GRID, [(GRID.whole, two(dtype="u1"))], legend, {})
    assert read_labels("a.tif", [GRID], "class").legend.entries == legend.entries[:2]


@pytest.mark.parametrize(
    ("dtype", "fill", "nodata"),
    [("u1", 255, 255), ("f4", np.nan, None), ("f4", -3.4e38, None), ("i2", -9999, None)],
)
def test_a_rasters_nodata_is_unlabelled(dtype, fill, nodata):
    values = two(dtype=dtype)
    values[35:] = fill
    assert (painted(read_labels(write_raster("a.tif", values, nodata=nodata), [GRID])) == two()).all()


def test_a_rasters_odd_codes_are_renumbered():
    labels = read_labels(write_raster("a.tif", two(100_000, -5, "i4")), [GRID])
    assert labels.legend.names == ["-5", "100000"]
    assert (painted(labels) == two(2, 1)).all()


def test_a_finer_larger_raster(monkeypatch):
    monkeypatch.setattr("hsitools.io.overlay.LARGEST_READ", 500)
    values = np.pad(np.kron(two(), np.ones((4, 4), int)), 8, constant_values=9).astype("u1")
    write_raster("a.tif", values, TRANSFORM @ Affine.translation(-2, -2) @ Affine.scale(1 / 4))
    assert (painted(read_labels("a.tif", [GRID])) == two()).all()


@pytest.mark.parametrize("grid", [GRID, ROTATED])
def test_a_raster_in_another_crs_gives_the_value_under_each_centre(grid):
    values = np.random.default_rng(0).integers(1, 9, (90, 90), "u1")
    project = Transformer.from_crs(UTM, 4326, always_xy=True).transform
    west, north = project(399_500, 5_800_200)
    transform = Affine(3e-4, 0, west, 0, -2e-4, north)
    columns, rows = ~transform @ project(
        *grid.transform @ np.meshgrid(np.arange(60) + 0.5, np.arange(40) + 0.5)
    )
    found = painted(read_labels(write_raster("a.tif", values, transform, "EPSG:4326"), [grid]))
    assert (found == values[rows.astype(int), columns.astype(int)]).mean() > 0.999


@pytest.mark.parametrize("wrap", [np.asarray, lambda values: xarray.DataArray(values, dims=("y", "x"))])
def test_arrays_must_have_the_scenes_size(wrap):
    assert (painted(read_labels(wrap(two()), [GRID])) == two()).all()
    with pytest.raises(HsiError, match="40 × 60 pixels and the scene 60 × 40"):
        read_labels(wrap(two().T), [GRID])
    with pytest.raises(HsiError, match="different places"):
        read_labels(wrap(two()), [GRID, ROTATED])


@pytest.mark.parametrize("kind", ["polygons", "raster"])
def test_ground_that_two_scenes_share_is_one_group(kind):
    source = write_vector("a.gpkg", TWO, {"c": [1, 2]})
    if kind == "raster":
        source = write_raster("a.tif", two(dtype="u1"))
    shifted = Grid(40, 60, TRANSFORM @ Affine.translation(25, 0), UTM)
    labels = read_labels(source, [GRID, shifted, Grid(9, 9, TRANSFORM @ Affine.translation(900, 0), UTM)])
    assert (painted(labels) == two()).all()
    assert (painted(labels, scene=1)[:, :35] == two()[:, 25:]).all()
    assert len(set(labels.groups)) == 2


def test_the_draw_is_seeded_even_and_keeps_rare_classes_whole():
    values = np.ones((1500, 700), "u1")
    values[:, 500:], values[1400:1410, :3] = 2, 3
    grid = Grid(*values.shape)
    labels, again, other = (read_labels(values, [grid], seed=seed, most=4030) for seed in (0, 0, 1))
    assert list(np.bincount(labels.classes)) == [2000, 2000, 30]
    assert list(labels.found) == list(np.bincount(values.ravel())[1:])
    assert (values[labels.rows, labels.columns] == labels.classes + 1).all()
    assert np.histogram(labels.rows[labels.classes < 2], 5)[0] == pytest.approx(800, abs=100)
    assert (labels.rows == again.rows).all()
    assert (labels.rows != other.rows).any()
    assert "4,030 of the 1,050,000" in labels.notes[0]


def test_labels_on_a_scene_too_large_to_rasterise():
    huge = Grid(400_000, 400_000, TRANSFORM, UTM)
    shapes = [box(500, 500, 530, 530), box(399_990, 399_990, 400_010, 400_010)]
    assert list(read_labels(write_vector("a.gpkg", shapes, {"c": [1, 2]}), [huge]).found) == [900, 100]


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


def test_real_berlin_labels_agree_across_crs_and_form(real_data):
    folder = real_data / "files/enmap-berlin"
    grid = open_band(folder / "landcover_polygon_30m.tif").grid
    utm, laea = (
        read_labels(folder / name, [grid], "level_2")
        for name in ("landcover_berlin_point.gpkg", "landcover_point_multipart_3035.gpkg")
    )
    assert len(utm.rows) == 58
    assert (painted(utm, grid) == painted(laea, grid)).all()
    assert len(read_labels(folder / "LandCov_BerlinUrbanGradient.shp", [grid], "Level_2").legend.entries) == 6


def test_real_potsdam_truth_on_a_larger_grid(real_data):
    with rasterio.open(real_data / "scenes/potsdam/truth.tif") as truth:
        grid, expected = Grid(*truth.shape, truth.transform, truth.crs), truth.read(1)
    labels = read_labels(real_data / "files/enmap-potsdam/enmap_landcover_unstyled.tif", [grid])
    assert (painted(labels, grid) == expected).all()


def test_the_field_chooses_among_the_arrays_of_a_matlab_file():
    scipy.io.savemat("a.mat", {"train": two(dtype="u1"), "test": two(3, 4, "u1")})
    with pytest.raises(HsiError, match="--label-field"):
        read_labels("a.mat", [GRID])
    assert (painted(read_labels("a.mat", [GRID], "test")) == two(3, 4)).all()


def test_reading_a_geopackage_leaves_nothing_beside_it():
    Path("own").mkdir()
    write_vector("own/a.gpkg", TWO, {"class": ["a", "b"]}, dataset_metadata={"made": "today"})
    for sidecar in Path("own").glob("*.xml"):
        sidecar.unlink()
    read_labels("own/a.gpkg", [GRID])
    with pytest.raises(HsiError, match="does not exist"):
        read_labels("own/b.gpkg", [GRID])
    assert [path.name for path in Path("own").iterdir()] == ["a.gpkg"]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_a_raster_in_a_geopackage_is_a_raster(dtype):
    rasterio.shutil.copy(write_raster("a.tif", two(dtype=dtype)), "a#1.gpkg", "GPKG")
    before = set(Path().iterdir())
    assert (painted(read_labels("a#1.gpkg", [GRID])) == two()).all()
    assert (open_mask("a#1.gpkg", GRID)[0](GRID.whole) == (two() > 0)).all()
    assert set(Path().iterdir()) == before


def test_a_layer_name_chooses_among_the_rasters_and_features_of_a_geopackage():
    for table, values in {"OLD": two(1, 2, "i2"), "NEW ONE": two(3, 4, "i2")}.items():
        options = {"raster_table": table, "append_subdataset": "YES"}
        rasterio.shutil.copy(write_raster("a.tif", values), "a.gpkg", "GPKG", **options)
    for source in ("a.gpkg", "a.gpkg:other"):
        with pytest.raises(HsiError, match="layers OLD, NEW ONE"):
            read_labels(source, [GRID])
    write_vector("a.gpkg", TWO, {"c": [5, 6]}, layer="drawn")
    assert (painted(read_labels("a.gpkg", [GRID])) == two(5, 6)).all()
    assert (painted(read_labels("a.gpkg:NEW ONE", [GRID])) == two(3, 4)).all()


@pytest.mark.parametrize("name", ["a.shp", "a.tab"])
def test_a_change_to_the_classes_alone_makes_another_recipe(name):
    keys = set()
    for classes in ("ab", "ba"):
        Path(classes).mkdir()
        labels = write_vector(f"{classes}/{name}", TWO, {"class": list(classes)})
        keys.add(Recipe.take("svm", {"labels": labels}).key)
    assert len(keys) == 2


def test_a_draw_among_valid_pixels_accounts_for_the_others():
    path = write_vector("a.gpkg", [*TWO, box(50, 0, 60, 2)], {"class": ["a", "b", "c"]})
    valid = np.zeros(GRID.shape, bool)
    valid[:, :35] = True
    labels = read_labels(path, [GRID], most=60, valid=[lambda window: valid[window.slices]])
    assert valid[labels.rows, labels.columns].all()
    summary = labels.summary()
    assert [(one["name"], one["found"], one["pixels"]) for one in summary["classes"]] == [
        ("a", 36, 30),
        ("b", 100, 30),
    ]
    assert (summary["pixels_on_nodata"], summary["features_on_nodata"]) == (70, 1)
    assert "Classes that lie wholly on nodata: c." in labels.notes
    with pytest.raises(HsiError, match="Every pixel"):
        read_labels(path, [GRID], valid=[lambda window: np.zeros(window.shape, bool)])


def test_dense_labels_under_a_small_mask_all_train(monkeypatch):
    monkeypatch.setattr(training, "read_labels", partial(read_labels, most=200))
    truth, mask = np.tile(np.uint8([1, 2]), (40, 30)), np.zeros(GRID.shape, np.uint8)
    mask[:10, :10] = 1
    cube = np.random.default_rng(0).random((40, 60, 4)) + truth[..., None]
    np.save("cube.npy", cube)
    trained = []
    monkeypatch.setattr(fitting, "Training", lambda *arrays: trained.append(arrays) or Training(*arrays))
    labels, mask = write_raster("truth.tif", truth), write_raster("mask.tif", mask)
    hsitools.fit("svm", "cube.npy", variable="y,x,band", labels=labels, mask=mask, validate=False)
    assert len(trained[0][0]) == 100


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
