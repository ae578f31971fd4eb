"""Matching minerals that share their pixels with soil, from a library that is large and has gaps."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hsitools
from hsitools.errors import HsiError
from hsitools.io.libraries.open import read_library
from hsitools.io.scenes.open import open_scene
from hsitools.testing import synthetic_scene
from hsitools.view.spectra import Matcher

NM = np.linspace(400, 2450, 206)
SWIR = {"wavelengths": "2000-2450"}
NAMES = ["Kaolinite CM9", "Smectite SWy-1", "Calcite WS272"]


def dip(centre, width):
    return np.exp(-(((NM - centre) / width) ** 2))


# The smectite is shallow, as the others are when they are diluted.
MINERALS = 0.6 - np.array(
    [0.25 * dip(2205, 15) + 0.15 * dip(2165, 15), 0.06 * dip(2210, 35), 0.2 * dip(2335, 35)]
)
SOIL = 0.2 + NM / 25_000


def library(spectra=MINERALS, names=NAMES, **fields):
    coords = {key: ("spectrum", cells) for key, cells in {"name": names, **fields}.items()}
    return xr.DataArray(spectra, coords | {"wavelength": ("band", NM)}, ("spectrum", "band"))


def scene_of(spectra, noise=2e-4):
    """Class n of the truth has the nth of four spectra."""
    scene = synthetic_scene(bands=len(NM))
    values = spectra[scene.truth - 1] + np.random.default_rng(0).normal(0, noise, scene.values.shape)
    return replace(scene, values=values.astype(np.float32), wavelengths=NM)


def diluted(share=0.25):
    return scene_of(np.vstack([share * MINERALS + (1 - share) * SOIL, SOIL]))


def run(scene, given, method="sam", **options):
    return hsitools.run(method, scene.cube(), library=given, output="m.tif", overwrite=True, **options)


def best(scene, given, **options):
    """For each class of the truth, the first match of `legend` and of the viewer."""
    path = scene.write("scene.tif")
    rows = hsitools.write_legend(scene.write_truth("truth.tif"), library=given, scene=path, **options)
    matcher = Matcher(read_library(given), open_scene(path, wavelengths=options.get("wavelengths")))
    means = [scene.values[scene.truth == value].mean(0) for value in (1, 2, 3)]
    viewed = [matcher.best(mean, options.get("continuum", False))[0].name for mean in means]
    return [row["matches"][0]["name"] for row in rows[:3]], viewed


@pytest.mark.parametrize("share", [1, 0.25])
def test_absorptions_match_by_shape_and_soil_matches_nothing(share, read):
    scene = diluted(share)
    result = run(scene, library(), continuum=True, max_angle=25, **SWIR)
    np.testing.assert_array_equal(read("m.tif"), scene.truth)
    note = f"Unclassified at {(scene.truth == 4).sum():,} pixels: they are over 25° from every spectrum"
    assert note in " ".join(result["scenes"][0]["notes"])
    assert best(scene, library(), continuum=True, **SWIR) == (NAMES, NAMES)


def test_what_has_no_absorption_has_no_match(read):
    scene = diluted()
    scene.values[0, :, NM > 1900], scene.values[1] = -0.01 - NM[NM > 1900, None] / 1e6, SOIL
    result = run(scene, library(np.vstack([MINERALS, SOIL]), [*NAMES, "soil"]), continuum=True, **SWIR)
    assert "no absorption are left out: soil." in " ".join(result["notes"])
    assert (read("m.tif")[:2] == 5).all() and (read("m.tif")[2:] < 4).all()
    assert "112 pixels: they have no absorption or no value" in " ".join(result["scenes"][0]["notes"])
    with pytest.raises(HsiError, match="has no absorption"):
        run(scene, library(SOIL[None], ["soil"]), continuum=True)


@pytest.mark.parametrize("continuum", [False, True])
@pytest.mark.parametrize("gap", [(2000, 2260), (2140, 2260)])
def test_a_spectrum_does_not_win_by_the_bands_that_it_lacks(continuum, gap, read):
    """The impostor is the kaolinite of the scene, impurity and all, but for its absorption."""
    spectra = np.vstack([MINERALS, SOIL]) - 0.02 * dip(2400, 15)
    impostor = np.where((gap[0] <= NM) & (gap[1] >= NM), np.nan, spectra[0])
    scene, given = scene_of(spectra), library(np.vstack([MINERALS, impostor]), [*NAMES, "impostor"])
    notes = run(scene, given, continuum=continuum, **SWIR)["notes"]
    assert (read("m.tif")[scene.truth == 1] == 1).all()
    assert ("left out: impostor" in " ".join(notes)) == (gap[0] == 2000)
    assert [names[0] for names in best(scene, given, continuum=continuum, **SWIR)] == [NAMES[0]] * 2


@pytest.mark.parametrize("continuum", [False, True])
def test_bands_that_most_spectra_lack_are_not_compared(continuum, read):
    scene, visible = diluted(1), np.where(NM < 1000, SOIL, np.nan)
    spectra = np.vstack([np.where(NM < 2000, np.nan, MINERALS), SOIL, visible])
    result = run(scene, library(spectra, [*NAMES, "soil", "visible"]), continuum=continuum, report="r.html")
    notes, compared = " ".join(result["notes"]), scene.truth <= 4 - continuum
    assert "Most spectra lack 160 of the 206 bands" in notes and "46 bands are left out: visible." in notes
    np.testing.assert_array_equal(read("m.tif")[compared], scene.truth[compared])
    np.testing.assert_array_equal(hsitools.load_model("m.model").predict(scene.cube()), read("m.tif"))


@pytest.mark.parametrize("chosen", [SWIR, {"bands": "165-200"}])
def test_a_choice_of_bands_does_not_hide_radiance(chosen):
    air = 1 - 0.5 * dip(762, 8) - 0.6 * dip(940, 30) - 0.7 * dip(1130, 35)
    scene = scene_of(8000 * air * np.vstack([MINERALS, SOIL]), noise=1)
    for method in ("sam", "unmix", "svm"):
        with pytest.raises(HsiError, match="the scene is radiance"):
            run(scene, library(), method, **chosen)
    with pytest.raises(HsiError, match="the scene is radiance"):
        best(scene, library(), **chosen)
    own = hsitools.spectra(scene.cube(), scene.truth, **chosen)
    assert len(run(scene, own, **chosen)["scenes"][0]["classes"]) == 4


def test_dark_bands_and_dark_materials_do_not_change_the_scale():
    fading = np.interp(NM, [1400, 1900], [1, 0.01])
    scene = scene_of(10_000 * fading * np.vstack([MINERALS, SOIL]), noise=0.1)
    assert "multiplied by 10,000." in " ".join(run(scene, library(MINERALS * fading), **SWIR)["notes"])
    percent = library(100 * MINERALS * [[1], [1], [0.02]])
    assert "divided by 100." in " ".join(run(diluted(), percent, material="calcite")["notes"])


@pytest.fixture
def many():
    names = [*NAMES, "kaolinite KGa-1", "Calcite+Talc AMX6", "Cactus Opuntia"]
    return library(MINERALS[[0, 1, 2, 0, 2, 1]] * np.linspace(1, 0.9, 6)[:, None], names, type=[*"mmmmxp"])


@pytest.mark.parametrize(
    ("materials", "names"),
    [
        (["KAOLINITE", "calcite"], ["Kaolinite", "Calcite"]),
        (["*calc*", "Smectite SWy-1"], ["Smectite", "Calcite", "Calcite+Talc"]),
        (["p", "x"], ["Calcite+Talc", "Cactus"]),
    ],
)
def test_materials_make_a_short_list(many, materials, names):
    scene, options = diluted(1), {"material": materials, "label_field": "material"}
    model = hsitools.fit("sam", scene.cube(), library=many, **options)
    assert model.output.legend.names == [*names, "Unclassified"]
    assert set(best(scene, many, **options)[0]) <= set(names)


def test_materials_serve_other_methods_and_mistakes_are_explained(many):
    scene = diluted(1)
    result = run(scene, many, "unmix", material=["smectite", "calcite"])
    assert [row["name"] for row in result["scenes"][0]["values"]] == [*NAMES[1:], "residual"]
    with pytest.raises(HsiError, match=r"no material 'calcit'\. The nearest are: Calcite"):
        run(scene, many, material=["smectite", "calcit"])
    with pytest.raises(HsiError, match="Leave out --material"):
        hsitools.fit("kmeans", scene.cube(), material="calcite")


def test_the_summary_and_the_report_lead_with_the_commonest(cli):
    spectra = 0.5 - 0.2 * np.array([dip(centre, 20) for centre in range(1500, 2400, 36)])
    scene, counts = diluted(), np.arange(1, 26) * 4
    counts[-1] += scene.truth.size - counts.sum()
    scene.values[:] = np.repeat(spectra, counts, axis=0).reshape(scene.values.shape)
    scene.write("scene.tif")
    rows = [["name", *NM], *([f"m{number}", *one] for number, one in enumerate(spectra, 1))]
    Path("many.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    printed = cli("run sam scene.tif --library many.csv --continuum --keep-fill --bands 1- --report r.html")
    order, page = [f"m{number}" for number in range(25, 0, -1)], Path("r.html").read_text("utf-8")
    assert re.findall(r" (m\d+) ", printed.output) == order[:20]
    assert "and 5 more, with 2.2% of the pixels" in printed.output
    assert re.findall(r"(m\d+)</figcaption>", page) == order and "Continuum removed" in page
    # The library's curve lies on the mean's.
    curves = re.findall(r'stroke-width="1.6" d="(.*?)"/>\s*<path .*? d="(.*?)"', page)
    assert len(curves) == 25 and all(mean == own for mean, own in curves)
