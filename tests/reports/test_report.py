import base64
import io
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from rasterio import CRS, Affine

from hsitools import Grid, Legend, open_library, write_legend
from hsitools.accuracy.classes import Accuracy
from hsitools.fitting.validation import Validation
from hsitools.maps.area import AreaUnit
from hsitools.reports.charts import with_gaps
from hsitools.reports.page import write_report
from hsitools.reports.report import ClassReport
from hsitools.reports.spectra import usual_range


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.elements, self.texts = [], []
        write_report("report.html", report)
        self.source = Path("report.html").read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]


@pytest.fixture
def report(patchy, awkward_names):
    classes, random = len(awkward_names), np.random.default_rng(0)
    labels, numbers = patchy((40, 30), classes), np.array([1, 2, 3, 7, 8, 9])
    nodata = np.where(labels == 0, np.nan, 0)
    accuracy = Accuracy.of(np.array([0, 0, 3, 3]), np.array([0, 3, 3, 3]), awkward_names)
    return ClassReport(
        title="<script>title</script>",
        grid=Grid(40, 30, Affine(20, 0, 500_000, 0, -20, 4_500_000), CRS.from_epsg(32616)),
        legend=Legend.build(range(1, classes + 1), awkward_names),
        counts=np.bincount(labels.ravel())[1:],
        labels=labels,
        confidence=nodata + 0.8,
        image=random.random((40, 30, 3)) + nodata[..., None],
        band_numbers=numbers,
        wavelengths=400.0 + 10 * numbers,
        mean=random.random((classes, 6)),
        spread=np.full((classes, 6), 0.1),
        curves={"<script>loss": [3, 2, float("nan"), 1]},
        notes=["<script>note"],
        validation=Validation(accuracy, "Held out.").as_dict(),
        command="hsitools run svm '<script>.tif'",
        versions={"hsitools": "1.2.3"},
        key='"key"',
    )


def test_the_page_is_self_contained_and_text_stays_text(report, awkward_names):
    page = Page(report)
    assert not page.all("script")
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="([^"]*)', page.source))
    assert {*awkward_names, report.title, report.command, "hsitools 1.2.3"} <= set(page.texts)
    assert {"name": "hsitools-key", "content": '"key"'} in page.all("meta")


def test_the_page_shows_the_map_and_its_figures(report):
    page = Page(report)
    picture = Image.open(io.BytesIO(base64.b64decode(page.all("img")[0]["src"].partition(",")[2])))
    assert (np.asarray(picture.convert("RGBA")) == report.legend.palette[report.labels]).all()
    assert {f"{report.counts.sum() * 0.04:.1f} ha", "80.0%", "75.0%", "200 m"} <= set(page.texts)
    spectra = [path["d"] for path in page.all("path") if path.get("class") == "line"]
    assert [path.count("M") for path in spectra] == [2] * len(report.counts)


def test_geographic_areas_agree_with_the_legend_table(report, save_map):
    grid = Grid(40, 30, Affine(0.1, 0, 10, 0, -0.1, 70), CRS.from_epsg(4326))
    rows = write_legend(save_map(report.labels, transform=grid.transform, crs=grid.crs))
    assert {AreaUnit("km²", 0.01).figure(row["area_ha"]) for row in rows} <= set(
        Page(replace(report, grid=grid)).texts
    )


def test_a_bare_scene_still_gets_a_page(report):
    mean = report.mean[:, :1] * np.nan
    bare = replace(
        report,
        grid=Grid(40, 30),
        wavelengths=None,
        band_numbers=np.array([1]),
        mean=mean,
        spread=mean,
        image=np.ones((40, 30, 3)),
        confidence=report.confidence * np.nan,
        curves={},
        validation=Validation(None, "Too few labels.").as_dict(),
    )
    page = Page(bare)
    assert "Too few labels." in page.texts
    assert not {"Area mapped", "Kappa", "Confidence", "Training"} & set(page.texts)
    assert not any("nan" in path["d"] for path in page.all("path"))


def test_lines_break_where_wavelengths_jump_or_turn_back():
    (positions,) = with_gaps(np.arange(9), np.array([400, 410, 420, 415, 425, 435, 600, 610, 620]))
    assert np.flatnonzero(np.isnan(positions)).tolist() == [3, 7]


def test_one_odd_band_does_not_set_the_axes(report):
    numbers = np.arange(1, 61)
    mean = np.tile(np.linspace(0.1, 0.5, 60), (len(report.counts), 1))
    plain = replace(
        report, band_numbers=numbers, wavelengths=400.0 + 10 * numbers, mean=mean, spread=mean / 9
    )
    odd = replace(plain, mean=np.where(numbers == 30, 900, mean), spread=np.where(numbers == 9, 70, mean / 9))
    before, after = (
        [text for text in Page(one).texts if re.fullmatch(r"[-\d.]+", text)] for one in (plain, odd)
    )
    assert before == after
    assert ["run off the axes" in Page(one).source for one in (plain, odd)] == [False, True]


def test_the_near_infrared_of_a_few_broad_bands_is_not_odd():
    assert usual_range(np.array([[0.03, 0.06, 0.04, 0.5, 0.18, 0.08]])).tolist() == [0.03, 0.5]
    assert usual_range(np.array([[0.03, 0.06, 0.04, 0.5, 0.18, 300]])).tolist() == [0.03, 0.5]


def test_the_spectra_download_as_a_library(report):
    (link,) = Page(report).all("a")
    Path(link["download"]).write_bytes(base64.b64decode(link["href"].partition(",")[2]))
    library = open_library(link["download"])
    assert library["name"].values.tolist() == report.legend.names
    np.testing.assert_allclose(library.values, report.mean, rtol=1e-5)
    np.testing.assert_array_equal(library["wavelength"], report.wavelengths)
