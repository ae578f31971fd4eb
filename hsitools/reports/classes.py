"""The figures, pictures and charts about a map of classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.maps.area import AreaUnit, PixelAreas
from hsitools.matching import band_depths
from hsitools.reports.charts import histogram
from hsitools.reports.pictures import indexed, ramped
from hsitools.reports.spectra import BandAxis

if TYPE_CHECKING:
    from hsitools.reports.report import ClassReport

MOST_CLASSES = 100


def about_classes(report: ClassReport, areas: PixelAreas | None) -> dict[str, Any]:
    classes = _classes(report, areas)
    if report.measure:
        classes.sort(key=lambda row: -row["pixels"])
    hectares = sum(row["hectares"] for row in classes) if areas else None
    return {
        "classes": classes,
        "pixels": int(report.counts.sum()),
        "hectares": hectares,
        "unit": AreaUnit.suiting(hectares),
        "map": indexed(report.labels, report.legend.palette),
        "spectra": None if report.image is None else _spectra(report),
        "confidence": _confidence(report.confidence, report.measure),
    }


def commonest(counts: np.ndarray) -> np.ndarray:
    """The indexes, in order, of the largest classes: those that get a spectrum, or a line in a legend."""
    return np.sort(np.argsort(-counts.astype(int), kind="stable")[:MOST_CLASSES])


def _confidence(picture: np.ndarray, measure: Sequence[str] | None) -> dict[str, Any] | None:
    known = picture[np.isfinite(picture)]
    if not known.size:
        return None
    # A few pixels that match nothing would leave the rest of a picture of angles in one colour.
    high = (
        float(f"{min(np.percentile(known, 99), 4 * np.median(known) or np.inf):.2g}") or 1 if measure else 1
    )
    title = f"{measure[0].capitalize()} ({measure[1]})" if measure else "Confidence"
    return histogram(title, known, 0, high) | {
        "title": title,
        "high": high,
        "picture": ramped(picture, 0, high),
        "mean": float(known.mean()),
        "doubtful": float((known < 0.5).mean()),
    }


def _classes(report: ClassReport, areas: PixelAreas | None) -> list[dict[str, Any]]:
    values = report.legend.values

    def class_means(image: np.ndarray) -> np.ndarray:
        known = np.isfinite(image)
        labels, size = report.labels[known], report.legend.largest + 1
        with np.errstate(invalid="ignore"):
            return (np.bincount(labels, image[known], size) / np.bincount(labels, minlength=size))[values]

    pixel_areas = np.full(len(values), areas.constant if areas and areas.constant else np.nan)
    if areas and not areas.constant:
        rows, columns = (
            (np.arange(few) + 0.5) * many / few - 0.5
            for few, many in zip(report.labels.shape, report.grid.shape, strict=True)
        )
        weights = areas.at(rows, columns)
        pixel_areas = np.nan_to_num(class_means(weights), nan=weights.mean())
    total, largest = max(report.counts.sum(), 1), max(report.counts.max(initial=0), 1)
    return [
        {"entry": entry, "pixels": count, "share": count / total, "bar": count / largest}
        | {"hectares": count * area, "confidence": confidence}
        for entry, count, area, confidence in zip(
            report.legend.entries,
            report.counts.tolist(),
            pixel_areas,
            class_means(report.confidence),
            strict=True,
        )
    ]


def _spectra(report: ClassReport) -> dict[str, Any]:
    axis, shown = BandAxis(report), commonest(report.counts)
    if report.measure:
        shown = shown[np.argsort(-report.counts[shown].astype(int), kind="stable")]
    mean, spread = report.mean[shown], report.spread[shown]
    if report.depths:
        compared = np.isfinite(np.array(list(report.spectra.values()), float)).any(axis=0)
        depths = band_depths(np.where(compared, mean, np.nan), report.wavelengths)
        mean, spread, library = 1 - depths, np.nan * spread, 1 - _library(report, shown, depths)
    else:
        library = _library(report, shown, mean)
    mean, spread, library = map(axis.with_gaps, (mean, spread, library))
    x, together = axis.x, axis.chart(1060, 340, "Continuum removed" if report.depths else "Pixel value", mean)
    curves = np.stack([mean - spread, mean, mean + spread, library], axis=1)
    # Materials are matched by shape, which a scale that they all shared would flatten.
    if np.isfinite(library).any():
        charts = [axis.chart(345, 220, "", own) for own in curves]
    else:
        charts = [axis.chart(260, 160, "", curves)] * len(curves)
    classes = [
        {
            "entry": report.legend.entries[index],
            "chart": chart,
            "together": together.line(x, middle),
            "alone": chart.line(x, middle),
            "spread": chart.ribbon(x, low, high),
            "library": chart.line(x, reference),
        }
        for index, chart, (low, middle, high, reference) in zip(shown, charts, curves, strict=True)
    ]
    names = [report.legend.entries[index].name for index in shown]
    return {
        "together": together,
        "classes": classes,
        "cut": any(
            (own < chart.y.low).any() or (own > chart.y.high).any()
            for chart, own in [(together, mean), *zip(charts, curves, strict=True)]
        ),
        "table": axis.table(names, report.mean[shown], report.spread[shown]),
    }


def _library(report: ClassReport, shown: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """These classes' library spectra, as large as their means, so that the shapes can be compared."""
    names = report.legend.names
    lacking = np.full(mean.shape[1], np.nan)
    library = np.array([report.spectra.get(names[index], lacking) for index in shown], float).reshape(
        mean.shape
    )
    shared = np.isfinite(library + mean)
    with np.errstate(invalid="ignore", divide="ignore"):
        return library * np.sqrt((mean**2).sum(1, where=shared) / (library**2).sum(1, where=shared))[:, None]
