from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.features
import shapely
from affine import Affine
from labelling import GRID, TRANSFORM, TWO, UTM, box, painted, point, two, write_raster, write_vector

import hsitools
from hsitools import Grid, HsiError, OptionError
from hsitools.io.labels.open import open_labels
from hsitools.io.labels.training import read_labels


def labelled(source, grid=GRID, min_cover=None):
    values = np.zeros(grid.shape, int)
    for tile in open_labels(source, None, min_cover).pixels([grid]):
        assert not values[tile.rows, tile.columns].any()
        values[tile.rows, tile.columns] = tile.classes
    return values


def assert_follows(found, shares, least, slack):
    """`shares` is (class, y, x). Pixels within `slack` of the bound or of a tie may go either way."""
    second, first = np.sort(shares, 0)[-2:]
    clear = (np.abs(first - least) > slack) & (first - second > slack) | (first == 0)
    expected = np.where(first > least, shares.argmax(0) + 1, 0)
    assert np.count_nonzero(expected[clear]) > 5
    assert (found[clear] == expected[clear]).all()


@pytest.mark.parametrize(("seed", "least"), [(0, None), (1, None), (2, 0.0), (3, 0.3), (4, 0.7)])
def test_small_polygons_label_by_the_area_that_one_class_alone_covers(seed, least):
    random = np.random.default_rng(seed)
    centres = random.uniform(-1, 13, (500, 2))
    shapes = shapely.buffer(shapely.points(centres), random.uniform(0.05, 0.6, 500), quad_segs=2)
    classes = 1 + (centres[:, 0] + random.normal(0, 1, 500)).astype(int) // 3 % 3
    found = labelled(write_vector("a.gpkg", list(shapes), {"c": classes}), min_cover=least)

    x, y = np.meshgrid(range(60), range(40))
    grounds = [
        shapely.union_all(shapes[classes == value]) - shapely.union_all(shapes[classes != value])
        for value in (1, 2, 3)
    ]
    shares = np.array([shapely.area(shapely.intersection(box(x, y, x + 1, y + 1), one)) for one in grounds])
    assert_follows(found, shares, 0.5 if least is None else least, 0.03)


def test_ordinary_polygons_and_points_stay_beside_slivers_which_go():
    corner = box(10.4, 10.4, 13.6, 13.6)
    road, crumb = box(0, 35.4, 50, 35.6), box(50.4, 5.4, 50.6, 5.6)
    shapes = [*TWO, corner, road, crumb, point(20.5, 35.5)]
    labels = read_labels(write_vector("a.gpkg", shapes, {"c": [1, 2, 1, 2, 1, 1]}), [GRID])
    expected = two()
    expected[10:14, 10:14] = expected[35, 20] = 1
    assert (painted(labels) == expected).all()
    assert labels.summary()["pixels_mixed"] == 50
    assert "at least 50% of them: 50 pixels" in " ".join(labels.notes)


@pytest.mark.parametrize(("least", "pixels"), [(0, 16), (0.36, 16), (0.37, 12), (0.6, 12), (0.61, 4), (1, 4)])
def test_a_given_share_holds_for_every_polygon(least, pixels):
    shapes = [box(10.4, 10.4, 13.6, 13.6), point(1, 1)]
    found = labelled(write_vector("a.gpkg", shapes, {"c": [1, 2]}), min_cover=least)
    assert np.bincount(found.ravel())[1:].tolist() == [pixels, 1]


def test_the_parts_of_a_class_add_up_but_copies_do_not():
    thirds = [box(1, 1, 1.3, 2), box(1.3, 1, 1.7, 2), box(1.7, 1, 2, 2)]
    shapes = [*TWO, *thirds, *[box(5, 1, 5.3, 2)] * 2, box(7, 1, 7.5, 2), box(7.5, 1, 8, 2)]
    found = labelled(write_vector("a.gpkg", shapes, {"c": [1, 2, 1, 2, 1, 1, 1, 1, 2]}))
    assert found[1, [1, 5, 7]].tolist() == [1, 0, 0]


def test_plots_far_smaller_than_a_pixel_are_points_and_said_to_be():
    shapes = [box(x + 0.1, 3.11, x + 0.11, 3.12) for x in range(4)]
    labels = read_labels(write_vector("a.gpkg", shapes, {"c": ["a", "a", "b", "b"]}), [GRID])
    assert painted(labels)[3, :5].tolist() == [1, 1, 2, 2, 0]
    assert "taken as points: a, b" in labels.notes[0]
    assert labelled("a.gpkg", min_cover=0)[3, :5].tolist() == [1, 1, 2, 2, 0]
    with pytest.raises(HsiError, match=r"at least 50% of any pixel.*lower --min-cover"):
        read_labels("a.gpkg", [GRID], min_cover=0.5)


def test_cover_reaches_a_tile_in_which_no_centre_is_covered():
    grid = Grid(600, 1100, TRANSFORM, UTM)
    shapes = [box(510, 510, 512.4, 512.4), box(1050, 3, 1051, 4)]
    found = labelled([write_vector("a.gpkg", shapes, {"c": [1, 2]})] * 2, grid, 0.3)
    assert found[509:514, 509:514].sum(1).tolist() == [0, 3, 3, 2, 0]
    assert np.count_nonzero(found) == 9


@pytest.mark.parametrize("least", [None, 0.0, 0.8])
@pytest.mark.parametrize(
    ("place", "slack"),
    [
        (Affine.scale(1 / 4), 0),
        (Affine.scale(1 / 3, 1 / 5), 0),
        (Affine.translation(-0.37, 0.21) @ Affine.scale(0.23), 0.12),
        (Affine.translation(20, -5) @ Affine.rotation(30) @ Affine.scale(0.23), 0.12),
    ],
)
def test_a_finer_raster_labels_by_cover(monkeypatch, place, slack, least):
    monkeypatch.setattr("hsitools.io.labels.raster_cover.SIDE", 128)
    random = np.random.default_rng(0)
    values = np.kron(random.integers(0, 4, (12, 12)), np.ones((7, 7), int))
    values = np.where(random.random(values.shape) < 0.15, random.integers(0, 4, values.shape), values)
    found = labelled(write_raster("a.tif", values.astype("u1"), TRANSFORM @ place), min_cover=least)

    columns, rows = np.floor(
        ~place @ np.meshgrid(np.arange(1 / 60, 60, 1 / 30), np.arange(1 / 60, 40, 1 / 30))
    )
    if not slack:
        columns, rows = np.floor(
            ~place @ np.meshgrid(np.arange(1 / 24, 60, 1 / 12), np.arange(1 / 40, 40, 0.05))
        )
    under = np.pad(values, 1)[rows.clip(-1, 84).astype(int) + 1, columns.clip(-1, 84).astype(int) + 1]
    shares = np.array([(under == c).reshape(40, len(under) // 40, 60, -1).mean((1, 3)) for c in (1, 2, 3)])
    assert_follows(found, shares, 0.5 if least is None else least, slack + 1e-9)


def test_a_finer_raster_says_what_it_loses():
    values = np.kron(two(), np.ones((4, 4), int)).astype("u1")
    values[2, 2] = 3
    labels = read_labels(write_raster("a.tif", values, TRANSFORM @ Affine.scale(1 / 4)), [GRID])
    assert (painted(labels) == two()).all()
    assert labels.notes[-1] == "Classes that cover at least 50% of no pixel: 3."
    write_raster("dots.tif", values * (values == 3), TRANSFORM @ Affine.scale(1 / 4))
    with pytest.raises(HsiError, match="lower --min-cover"):
        read_labels("dots.tif", [GRID])


def test_a_shifted_raster_is_read_at_centres_unless_a_share_is_given():
    write_raster("a.tif", two(dtype="u1"), TRANSFORM @ Affine.translation(0.3, 0))
    assert (labelled("a.tif") == two()).all()
    assert np.bincount(labelled("a.tif", min_cover=0.9).ravel())[1:].tolist() == [30, 90]


def test_real_berlin_pixels_are_mostly_their_class(real_data):
    import geopandas

    folder = real_data / "files/enmap-berlin"
    with rasterio.open(folder / "EnMAP_BerlinUrbanGradient.bsq") as scene:
        grid = Grid(*scene.shape, scene.transform, scene.crs)
    cover = geopandas.read_file(folder / "LandCov_BerlinUrbanGradient.shp").sort_values("Level_2_ID")
    fine = {
        "out_shape": (80 * 30, 60 * 30),
        "transform": grid.transform @ Affine.scale(1 / 30),
        "dtype": "u1",
    }
    shares = np.array([rasterio.features.rasterize([shape], **fine) for shape in cover.geometry])
    shares *= shares.sum(0) == 1
    found = labelled(cover[["Level_2_ID", "geometry"]], grid)
    assert_follows(found, np.reshape(shares, (6, 80, 30, 60, 30)).mean((2, 4)), 0.5, 0.04)


@pytest.fixture
def scene():
    values = np.random.default_rng(0).normal(10 + two(), 0.1, (4, 40, 60)).astype("f4")
    with rasterio.open("scene.tif", "w", "GTiff", 60, 40, 4, UTM, TRANSFORM, "float32") as file:
        file.write(values)
    return "scene.tif"


def test_the_option_reaches_the_fit(cli, scene):
    write_vector("a.gpkg", [box(2.3, 3, 8, 9), TWO[1]], {"c": [1, 2]})
    ran = cli(f"run svm {scene} --labels a.gpkg --min-cover 0.8 --no-validate --json")
    assert ran["labels"]["pixels"] == 130
    with pytest.raises(OptionError, match="Leave out --min-cover"):
        hsitools.fit("kmeans", scene, min_cover=0.5)
    with pytest.raises(OptionError, match="at most 1"):
        hsitools.fit("svm", scene, labels="a.gpkg", min_cover=50)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("method", ["svm", "plsr"])
def test_a_model_file_holds_no_folder_of_its_labels(scene, method):
    folder = Path("client-acme").absolute()
    folder.mkdir()
    spots = [point(x + 0.5, 4.5) for x in range(20)]
    labels = [
        write_vector(folder / "a.gpkg", spots, {"c": list(1 + np.arange(20) % 3)}, crs=None),
        write_raster(folder / "b.tif", two(dtype="u1") * (two() == 2), nodata=0),
    ]
    model = hsitools.fit(method, scene, labels=labels, validate=False)
    model.save("a.model")
    assert model.account["labels"]["source"] == "a.gpkg + b.tif"
    assert "a.gpkg" in " ".join(model.account["labels"]["notes"])
    assert b"acme" not in Path("a.model").read_bytes()
