from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch
from affine import Affine
from pyproj import Geod
from rasterio.crs import CRS
from scipy.io import loadmat
from scipy.optimize import linear_sum_assignment, nnls

import hsitools
from hsitools.grid import Grid
from hsitools.io.libraries.library import Library
from hsitools.io.libraries.write import write_library
from hsitools.testing import synthetic_scene
from hsitools_unmixing import simplex
from hsitools_unmixing.fractions import Fractions

BANDS = 60
WAVELENGTHS = np.linspace(400, 2400, BANDS)


def spectra_of(k, seed=0, bands=BANDS):
    """Smooth reflectances, each of its own brightness."""
    random = np.random.default_rng(seed)
    walks = random.normal(size=(k, bands)).cumsum(1) / bands**0.5
    return (1 + 0.8 * np.tanh(walks)) * random.uniform(0.1, 0.35, (k, 1))


def mixtures(spectra, shape=(30, 40), noise=0.002, seed=0, evenness=0.3):
    random = np.random.default_rng(seed)
    fractions = random.dirichlet(np.full(len(spectra), evenness), shape)
    return fractions @ spectra + random.normal(0, noise, (*shape, spectra.shape[1])), fractions


def scene_of(values, path="scene.tif", **fields):
    scene = synthetic_scene(*values.shape)
    return replace(scene, values=values.astype(np.float32), **fields).write(path)


def library_of(spectra, path="library.csv", names=None, **fields):
    names = names or [f"material {n}" for n in range(len(spectra))]
    write_library(
        Library(path, spectra, names, np.linspace(400, 2400, spectra.shape[1]), fields=fields), path
    )
    return path


def unmixed(values, **options):
    scene = scene_of(values)
    return hsitools.fit("unmix", scene, **options).predict(scene).values.transpose(1, 2, 0)


def by_scipy(values, spectra):
    heavy = 1e5 * np.abs(spectra).max()
    matrix = np.vstack([spectra.T, np.full(len(spectra), heavy)])
    rows = [nnls(matrix, np.append(x, heavy), maxiter=5000)[0] for x in values.reshape(-1, values.shape[-1])]
    return np.reshape(rows, (*values.shape[:-1], -1))


def stage_of(spectra):
    k, bands = spectra.shape
    return Fractions(spectra=spectra, classes=np.arange(k), weights=np.ones(bands), bands=np.arange(bands))


def found_endmembers(values, k):
    model = hsitools.fit("unmix", scene_of(values), clusters=k)
    return np.array(list(model.account["spectra"].values()))


def errors(found, spectra):
    """Each spectrum's distance from the endmember that is matched to it, over its length."""
    distances = np.linalg.norm(spectra[:, None] - found, axis=2) / np.linalg.norm(spectra, axis=1)[:, None]
    return distances[linear_sum_assignment(distances)]


@pytest.mark.parametrize("seed", range(24))
def test_any_pixel_gets_scipy_s_fractions_whatever_the_units_and_the_layout(seed):
    random = np.random.default_rng(seed)
    k, unit = [1, 2, 3, 6, 12, 13, 25, 45][seed % 8], 10.0 ** random.integers(-6, 7)
    spectra = (spectra_of(k, seed) * unit).astype(np.float32)
    inside = mixtures(spectra, (100,), 0.01 * unit, seed)[0]
    outside = random.normal(0.2, 0.6, (100, k)) @ spectra
    x = np.vstack([inside, outside, spectra, 0 * spectra[:1], 30 * spectra[:1]]).astype(np.float32)
    pixels = torch.from_numpy(np.asfortranarray(x) if seed % 3 else x)
    found, expected = stage_of(spectra)(pixels[None], None)[0].numpy(), by_scipy(x, spectra.astype(float))
    assert np.abs(found[:, :k] - expected).max() < 1e-3
    assert found.min() >= 0
    np.testing.assert_allclose(found[:, :k].sum(1), 1, atol=1e-5)
    residual = np.sqrt(((x - expected @ spectra) ** 2).mean(1))
    np.testing.assert_allclose(found[:, k], residual, 1e-3, 1e-5 * unit)


@pytest.mark.parametrize("apart", [3e-2, 3e-3, 1e-3])
def test_nearly_equal_endmembers_get_scipy_s_fractions(apart):
    spectra = spectra_of(6)
    spectra[5] = spectra[4] + apart * spectra[5]
    spectra = spectra.astype(np.float32)
    x = mixtures(spectra, (500,), apart / 30)[0].astype(np.float32)
    found = stage_of(spectra).unmix(torch.from_numpy(x)).numpy()
    assert np.abs(found - by_scipy(x, spectra.astype(float))).max() < 1e-3


def test_pixels_that_pivoting_leaves_unsettled_are_still_solved(monkeypatch):
    monkeypatch.setattr(simplex, "PIVOTS", 1)
    spectra = spectra_of(8)
    x = mixtures(spectra, (300,), 0.05)[0]
    assert (
        np.abs(stage_of(spectra).unmix(torch.tensor(x).float()).numpy() - by_scipy(x, spectra)).max() < 1e-3
    )


@pytest.mark.parametrize("kind", ["clean", "exact", "uneven noise", "all too bright", "a material is absent"])
def test_by_default_a_scene_of_its_library_s_spectra_gets_scipy_s_fractions(kind):
    spectra = spectra_of(5)
    values = mixtures(spectra, noise=0 if kind == "exact" else 0.002)[0]
    if kind == "uneven noise":
        values += np.random.default_rng(1).normal(0, np.geomspace(1e-3, 3e-2, BANDS), values.shape)
    values *= 1.3 if kind == "all too bright" else 1
    spectra = spectra[:4] if kind == "a material is absent" else spectra
    found = unmixed(values, library=library_of(spectra))
    assert np.abs(found[..., :-1] - by_scipy(values, spectra)).max() < 1e-3


def test_bands_in_which_the_library_disagrees_with_the_scene_count_less():
    spectra = spectra_of(4)
    values, fractions = mixtures(spectra)
    values[..., 20:26] *= 0.6
    found = {
        weights: unmixed(values, library=library_of(spectra), band_weights=weights)[..., :4]
        for weights in ("auto", "equal")
    }
    assert np.abs(found["equal"] - by_scipy(values, spectra)).max() < 1e-3
    assert np.abs(found["auto"] - fractions).mean() < np.abs(found["equal"] - fractions).mean() / 4


def test_classes_are_sums_of_their_spectra_in_the_library_s_order_and_have_areas(cli):
    spectra = spectra_of(5)
    values = mixtures(spectra)[0]
    values[:3] = -9999
    scene_of(values)
    library_of(spectra, kind=["tree", "<b>roof", "tree", "lake", "<b>roof"])
    result = cli("run unmix scene.tif --library library.csv --label-field kind --report r.html --json")
    with rasterio.open("scene_unmix.tif") as raster:
        assert raster.descriptions == ("tree", "<b>roof", "lake", "residual")
        found = raster.read().transpose(1, 2, 0)
    expected = by_scipy(values[3:], spectra) @ np.eye(3)[[0, 1, 0, 2, 1]]
    assert np.isnan(found[:3]).all()
    assert np.abs(found[3:, :, :3] - expected).max() < 1e-3
    *materials, residual = result["scenes"][0]["values"]
    assert [row["area_ha"] for row in materials] == pytest.approx(expected.sum((0, 1)) * 0.09, 1e-4)
    assert "area_ha" not in residual
    assert residual["mean"] == pytest.approx(0.002, 0.1)
    page = Path("r.html").read_text("utf-8")
    assert f"{materials[2]['area_ha']:.3f} ha" in page
    assert "<title>&lt;b&gt;roof</title></path>" in page
    assert "<b>roof" not in page


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("side", "printed"), [(0.5, "75.00 m²"), (30, "27.00 ha"), (4000, "4,800.0 km²"), (None, "300.0 pixels")]
)
def test_the_summary_gives_areas_in_a_unit_that_suits_the_scene(cli, side, printed):
    spectra = spectra_of(2)
    values = np.linspace([0, 1], [0.5, 0.5], 1200).reshape(30, 40, 2) @ spectra
    place = (Affine(side, 0, 5e5, 0, -side, 5e6), CRS.from_epsg(32633)) if side else ()
    scene_of(values, grid=Grid(30, 40, *place))
    lines = cli(f"run unmix scene.tif --library {library_of(spectra)}").stdout.splitlines()
    assert lines[lines.index("Areas:") + 1].split(maxsplit=3) == ["1", "material", "0", printed]


def test_areas_in_degrees_weigh_each_pixel_by_its_own_size():
    spectra = spectra_of(2)
    values = np.repeat(spectra, 600, 0).reshape(30, 40, -1)
    scene = scene_of(values, grid=Grid(30, 40, Affine(0.01, 0, 0, 0, -1, 80), CRS.from_epsg(4326)))
    rows = hsitools.run("unmix", scene, library=library_of(spectra), tile_size=16)["scenes"][0]["values"]
    for row, (north, south) in zip(rows, [(80, 65), (65, 50)], strict=False):
        area = Geod(ellps="WGS84").polygon_area_perimeter([0, 0, 0.4, 0.4], [north, south, south, north])[0]
        assert row["area_ha"] == pytest.approx(abs(area) / 1e4, 1e-3)


def test_shade_takes_up_what_darkens_a_pixel():
    spectra = spectra_of(3)
    values, fractions = mixtures(np.vstack([spectra, 0 * spectra[0]]), noise=1e-4)
    assert np.abs(unmixed(values, library=library_of(spectra), shade=True)[..., :4] - fractions).max() < 0.01


def test_a_band_that_one_spectrum_lacks_is_left_out_and_said(cli):
    spectra = spectra_of(4)
    values, holed = mixtures(spectra)[0], spectra.copy()
    holed[1, 10:20] = holed[2, 50:] = np.nan
    kept = np.isfinite(holed).all(0)
    found = unmixed(values, library=library_of(holed))
    assert np.abs(found[..., :4] - by_scipy(values[..., kept], spectra[:, kept])).max() < 1e-3
    assert "leaves out 20 of 60 bands" in cli("run unmix scene.tif --library library.csv").stdout
    holed[3, :50] = np.nan
    assert (
        "share only 0 of 60"
        in cli(f"run unmix scene.tif --library {library_of(holed, 'b.csv')} -o b.tif", 1).output
    )


def test_a_repeated_or_mixed_spectrum_is_refused_unless_it_stays_within_a_class(cli):
    spectra = spectra_of(3)
    values = mixtures(spectra)[0]
    for extra, message in [
        (spectra[0], "are the same spectrum"),
        (spectra[:2].mean(0), "mixtures of others"),
    ]:
        library = library_of(np.vstack([spectra, extra]), kind=list("aaba"))
        found = unmixed(values, library=library, label_field="kind")
        assert np.abs(found[..., 1] - by_scipy(values, spectra)[..., 2]).max() < 1e-3
        output = cli("run unmix scene.tif --library library.csv", 1).output
        assert message in output
        assert "'material 3'" in output


def test_more_endmembers_than_bands_are_refused_only_where_the_answer_is_open():
    few = spectra_of(9, bands=4)
    with pytest.raises(hsitools.HsiError, match=r"more endmembers \(9\) than 4 bands"):
        unmixed(mixtures(few)[0], library=library_of(few))
    with pytest.raises(hsitools.HsiError, match="at most 5 endmembers"):
        unmixed(mixtures(few)[0], clusters=6)
    many = spectra_of(40, bands=30)
    values = mixtures(many, (8, 8), 0.005, evenness=0.05)[0]
    assert np.abs(unmixed(values, library=library_of(many))[..., :-1] - by_scipy(values, many)).max() < 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k auto", "Give -k a number"),
        ("-k 5", "mixtures of only 3 spectra"),
        ("--library library.csv --shade", "'shade' of its own"),
        ("--library library.csv --endmembers library.csv --overwrite", "is an input"),
        ("-k 3 --endmembers e.txt", "End the name in .csv"),
        ("-k 3 --endmembers e.csv --report e.csv", "same name"),
        ("-k 3 --endmembers library.csv", "library.csv exists"),
        ("scene2.tif -k 3 --per-scene --endmembers e.csv", "one file cannot hold"),
    ],
)
def test_what_cannot_be_done_is_refused_and_nothing_is_written(cli, options, message):
    spectra = spectra_of(3)
    for path in ("scene.tif", "scene2.tif"):
        scene_of(mixtures(spectra, noise=0)[0], path)
    before = Path(library_of(spectra, names=["a", "b", "shade"])).read_bytes()
    with pytest.raises(AssertionError, match=message):
        cli(f"run unmix scene.tif {options}")
    assert Path("library.csv").read_bytes() == before
    assert not [*Path().glob("*_unmix.*"), *Path().glob("e.*")]


@pytest.mark.parametrize("seed", range(6))
def test_endmembers_are_found_among_glints_and_dead_pixels(seed):
    random, spectra = np.random.default_rng(seed), spectra_of(3 + seed, seed)
    values = mixtures(spectra, (60, 60), [0, 0.002][seed % 2], seed, 0.1)[0]
    values[5, 5:50:5] = random.normal(2, 0.01, (9, BANDS))
    values[15, 5:50:5] = random.normal(0.002, 0.001, (9, BANDS))
    values[25, 5:9], values[35, 5], values[45, 5] = 6.5, 8 * values[35, 5], random.uniform(0, 0.5, BANDS)
    assert errors(found_endmembers(values, len(spectra)), spectra).max() < 0.03


def test_a_material_of_four_pixels_is_found_in_a_scene_far_larger_than_the_sample():
    spectra = spectra_of(5, bands=20)
    values = mixtures(spectra[:3], (700, 700))[0]
    values[300:302, 411:413], values[20:620:100, 77] = spectra[3], spectra[4]
    values += np.random.default_rng(0).normal(0, 0.001, values.shape)
    assert errors(found_endmembers(values, 5), spectra).max() < 0.03


def test_materials_that_vary_get_their_typical_spectra_and_not_their_oddest():
    random, spectra = np.random.default_rng(0), spectra_of(3)
    varied = spectra * (1 + 0.2 * random.normal(size=(3600, 3, 8)) @ (spectra_of(8, 1) - spectra_of(8, 2)))
    fractions = random.dirichlet([0.1] * 3, 3600)
    values = np.einsum("nk,nkb->nb", fractions, varied) + random.normal(0, 0.001, (3600, BANDS))
    assert errors(found_endmembers(values.reshape(60, 60, -1), 3), spectra).max() < 0.04


@pytest.mark.parametrize(
    ("file", "wavelengths"), [("e.csv", WAVELENGTHS), ("e.csv", None), ("e.sli", WAVELENGTHS)]
)
def test_written_endmembers_give_the_same_map_and_stay_up_to_date(cli, file, wavelengths):
    values = mixtures(spectra_of(4))[0] * 10_000
    values[..., 7] = 0
    scene_of(values, wavelengths=wavelengths)
    command = f"run unmix scene.tif -k 4 --endmembers {file} --json"
    assert cli(command)["endmembers"] == file
    cli(f"run unmix scene.tif --library {file} -o again.tif")
    with rasterio.open("scene_unmix.tif") as first, rasterio.open("again.tif") as second:
        assert first.descriptions == second.descriptions
        np.testing.assert_allclose(first.read(), second.read(), 1e-4, 1e-4)
    written, content = Path(file).stat().st_mtime_ns, Path(file).read_bytes()
    assert cli(command)["scenes"][0]["status"] == "up-to-date"
    assert Path(file).stat().st_mtime_ns == written
    Path(file).unlink()
    cli(command + " --overwrite" * file.endswith("sli"))
    assert Path(file).read_bytes() == content
    Path(file).write_bytes(content + b"edited")
    assert "exists" in cli(command.removesuffix(" --json"), 1).output
    assert Path(file).read_bytes().endswith(b"edited")
    cli(command + " --overwrite")
    assert Path(file).read_bytes() == content


def test_a_campaign_has_one_set_of_endmembers_and_adds_up_its_areas(cli):
    spectra = spectra_of(3)
    for seed, part in enumerate([spectra[:2], spectra[1:]]):
        scene_of(mixtures(part, seed=seed)[0], f"{seed}.tif")
    command = "run unmix 0.tif 1.tif -k 3 -o maps --endmembers e.csv"
    lines = cli(command).stdout.splitlines()
    first = lines.index("Areas in the 2 scenes just mapped:") + 1
    assert sum(float(line.split()[-2]) for line in lines[first : first + 3]) == pytest.approx(216, 1e-3)
    assert errors(hsitools.open_library("e.csv").values, spectra).max() < 0.03
    assert cli(command).stdout.count("is up to date") == 2


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("rare", [False, True])
def test_jasper_ridge_gives_its_published_endmembers_and_one_that_is_put_into_four_pixels(real_data, rare):
    with rasterio.open(real_data / "scenes/jasper-ridge/cube.tif") as raster:
        values = raster.read().transpose(1, 2, 0).astype(float)
    spectra = loadmat(real_data / "unmixing/jasper-reference.mat")["M"].T
    if rare:
        spectra = np.vstack([spectra, 8000 * spectra_of(1, 3, 198)])
        values[40:42, 50:52] = np.random.default_rng(0).normal(spectra[4], 20, (2, 2, 198))
        values[10, 10], values[70, 20] = 30_000, 9 * values[70, 20]
    found = found_endmembers(values, len(spectra))
    chords = errors(*(part / np.linalg.norm(part, axis=1, keepdims=True) for part in (found, spectra)))
    assert np.degrees(2 * np.arcsin(chords / 2)).mean() < 2.5


@pytest.mark.parametrize(("library", "most"), [("HS_library", 0.7), ("SVC", 1.2)])
def test_the_panels_of_hysu_get_their_areas(real_data, library, most):
    scene, library = (
        real_data / f"unmixing/hysu/DLR_HySU_{end}" for end in ("HS_full.tif", f"{library}.lib")
    )
    found = hsitools.fit("unmix", scene, library=library).predict(scene).values[:5]
    regions = loadmat(scene.with_name("masks.mat"))["materials"].transpose(2, 0, 1)
    assert np.abs((found * regions).sum((1, 2)) * 0.7**2 - 14.3).mean() < most
