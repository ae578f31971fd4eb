import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
from affine import Affine

import hsitools
from hsitools import HsiError, evaluate

TRANSFORM = Affine(10, 0, 400_000, 0, -10, 5_800_000)
TRUTH = np.repeat([1, 2], 30)[None].repeat(50, 0).astype("u1")
TRAINING = np.zeros_like(TRUTH)
TRAINING[5:15, 5:15], TRAINING[30:35, 40:50] = 1, 2
BOXES = [
    shapely.box(400_050, 5_799_850, 400_150, 5_799_950),
    shapely.box(400_400, 5_799_650, 400_500, 5_799_700),
]


def save(path, values, transform=TRANSFORM, crs="EPSG:32633"):
    values = values.reshape(-1, *values.shape[-2:])
    count, height, width = values.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, values.dtype) as raster:
        raster.write(values)
    return path


def scene(path, seed=0, **place):
    noise = np.random.default_rng(seed).normal(0, 1, (6, *TRUTH.shape))
    return save(path, (20 + noise + TRUTH * np.linspace(0, 1, 6)[:, None, None]).astype("f4"), **place)


@pytest.fixture
def mapped(cli, read):
    gpd.GeoDataFrame({"class": [1, 2]}, geometry=BOXES, crs=32633).to_file("training.gpkg")
    cli(f"run svm {scene('scene.tif')} --labels training.gpkg --no-validate --classify-all -o map.tif")
    return read("map.tif")


def test_trained_pixels_are_left_out_wherever_the_map_goes(cli, mapped):
    result = cli(f"evaluate map.tif {save('truth.tif', TRUTH)} --json")
    assert (result["pixels"], result["pixels_trained_on"], result["independent"]) == (2850, 150, True)
    assert result["oa"] == pytest.approx((mapped == TRUTH)[TRAINING == 0].mean())
    assert "150 truth pixels on which the map was trained" in result["notes"][-1]
    kept = evaluate("map.tif", "truth.tif", keep_trained=True)
    assert (kept.oa, kept.independent) == (pytest.approx((mapped == TRUTH).mean()), False)

    cli("relabel map.tif --sieve 4 -o sieved.tif")
    model = hsitools.load_model("map.model")
    with rioxarray.open_rasterio("map.tif") as array:
        for labels, trained in [
            ("sieved.tif", 150),
            (model.predict(scene("later.tif", seed=1)), 150),
            (array[:, 10:, 10:], 25 + 50),
            (array.rio.reproject(32633, resolution=5), 600),
        ]:
            assert evaluate(labels, "truth.tif").trained_on == trained
    elsewhere = {"transform": TRANSFORM @ Affine.translation(100, 0)}
    far = evaluate(model.predict(scene("far.tif", **elsewhere)), save("far_truth.tif", TRUTH, **elsewhere))
    assert (far.pixels, far.trained_on) == (3000, 0)


def test_the_training_labels_in_any_form_give_no_accuracy(cli, mapped):
    gpd.read_file("training.gpkg").to_crs(4326).to_file("copy.shp")
    ragged = TRAINING.copy()
    ragged[4, 5:8] = 1
    for truth in ("training.gpkg", "copy.shp", save("ragged.tif", ragged)):
        assert cli(f"evaluate map.tif {truth}").stdout.startswith("Not a measure of accuracy")
    assert evaluate("map.tif", "copy.shp").oa == pytest.approx((mapped == TRUTH)[TRAINING > 0].mean())


def test_sample_points_stay_on_trained_pixels_only_by_chance(cli, mapped):
    cli("points map.tif -o points.gpkg")
    frame = gpd.read_file("points.gpkg")
    frame["reference"] = 1 + (frame.geometry.x > 400_300)
    result = evaluate("map.tif", frame)
    assert len(result.places) == len(frame)
    assert f"{frame.intersects(shapely.union_all(BOXES)).sum()} points fell by chance" in " ".join(
        result.notes
    )

    options = {"label_field": "reference", "validate": False}
    model = hsitools.fit("svm", "scene.tif", labels=frame[:100], **options)
    assert evaluate(model.predict("scene.tif"), frame).left_out["trained_on"] == 100
    with pytest.raises(HsiError, match="was trained on the points"):
        evaluate(model.predict("scene.tif"), frame[:100])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_with_no_position_only_the_training_scene_has_trained_pixels():
    nowhere = {"transform": None, "crs": None}
    model = hsitools.fit("svm", scene("scene.tif", **nowhere), labels=TRAINING, validate=False)
    assert evaluate(model.predict("scene.tif"), TRUTH).trained_on == 150
    assert evaluate(model.predict(scene("other.tif", 1, **nowhere)), TRUTH).trained_on == 0


def test_trained_measurements_are_left_out_too():
    random = np.random.default_rng(0)
    rows, columns = np.divmod(random.choice(TRUTH.size, 60, replace=False), 60)
    where = gpd.points_from_xy(*TRANSFORM @ (columns + 0.5, rows + 0.5))
    plots = gpd.GeoDataFrame({"n": TRUTH[rows, columns] + random.random(60)}, geometry=where, crs=32633)
    options = {"label_field": "n", "validate": False, "extrapolate": True}
    values = hsitools.fit("plsr", scene("scene.tif"), labels=plots[:40], **options).predict("scene.tif")
    result, held_out = (evaluate(values, truth, label_field="n") for truth in (plots, plots[40:]))
    assert (result.count, result.trained_on, result.rmse) == (20, 40, pytest.approx(held_out.rmse))
