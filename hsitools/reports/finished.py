"""`hsitools report`: the page or the picture of any finished map."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools import __version__
from hsitools.engine.settings import take_settings
from hsitools.errors import HsiError, OptionError
from hsitools.grid import Window
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.io.rasters.legends import read_stored
from hsitools.io.rasters.numbers import SCORE
from hsitools.io.scenes.inputs import Inputs, as_list
from hsitools.maps.open import Map
from hsitools.maps.origin import history, input_options, named_scene
from hsitools.maps.summary import summarise_values
from hsitools.maps.values import ValueMap, open_finished
from hsitools.paths import local_path
from hsitools.reports.beneath import Beneath
from hsitools.reports.classes import commonest
from hsitools.reports.detections import ScoreReport, find_peaks, highest_peaks
from hsitools.reports.page import write_report
from hsitools.reports.report import MOST_BANDS, SIDE, ClassReport, ValueReport
from hsitools.reports.spectra import mean_and_spread
from hsitools.reports.thinning import Thinning, thinned_classes

if TYPE_CHECKING:
    from hsitools.maps.open import MapSource

PAGES, PICTURES = (".html", ".htm"), (".png", ".jpg", ".jpeg", ".pdf", ".svg")
log = logging.getLogger("hsitools")


def report(
    labels: MapSource,
    output: PathLike | None = None,
    overwrite: bool = False,
    *,
    scene: Any = None,
    band: int | str | None = None,
    **options: Any,
) -> Path:
    """Write the report on a finished map, or a picture of it with its legend and a scale bar.

    Args:
        labels: A map of classes or a raster of values, from any program: a path or a DataArray.
        output: The .html page, or the .png, .jpg, .pdf or .svg picture. By default, `NAME_report.html`.
        overwrite: Whether to replace a file that exists.
        scene: The scene for the page's colour picture and spectra, on any grid; or a list, for a mosaic. By
            default, the one that the map names. Without any, the page shows the map alone.
        band: For a picture of values, the name or the number from 1 of the band. By default, the first.
        **options: Input options for the scene, `workers` and `progress`.

    Returns:
        The path that was written.
    """
    source = open_finished(labels)
    title = Path(source.scene.name).name
    if output is None and not isinstance(labels, str | os.PathLike):
        raise OptionError("An array has no name for its report. Give --output.")
    path = local_path(output or f"{Path(title).stem}_report.html")
    if (suffix := path.suffix.lower()) not in (*PAGES, *PICTURES):
        raise OptionError(
            f"Cannot write {path}. End the name in .html for a page, or .png, .jpg, .pdf or .svg."
        )
    if band is not None and (suffix in PAGES or isinstance(source, Map)):
        raise OptionError("--band chooses what a picture of a raster of values shows. Leave it out.")
    given = {key: value for key, value in options.items() if value is not None}
    given = input_options(source.tags) | given if scene is None else given
    inputs, settings = Inputs.take(given), take_settings(given)
    if suffix in PICTURES:
        from hsitools.reports.figure import write_figure

        named = [name for name in (() if scene is None else as_list(scene)) if isinstance(name, str | Path)]
        check_output(path, overwrite, [*source.scene.files, *named])
        write_figure(path, source, 1 if band is None else band, title)
        if band is None and isinstance(source, ValueMap) and len(source.names) > 1:
            log.warning(
                f"The picture shows {source.names[0]}, one of {len(source.names)}. --band gives another."
            )
        return path

    scenes = [inputs.open(one) for one in (() if scene is None else as_list(scene))]
    beneath, notes = None, ["No scene was found, so there are no spectra. --scene gives it."]
    check_output(path, overwrite, [file for one in (source.scene, *scenes) for file in one.files])
    try:
        scenes = scenes or [inputs.open(name) for name in _own_scenes(source)]
        if scenes:
            notes = (beneath := Beneath(source.scene, scenes, settings)).notes
    except HsiError as error:
        # The file that has the name of a map's scene may be another by now.
        if scene is not None or Inputs.take(dict(options)).described:
            raise
        notes = [f"There are no spectra, since the scene that the map names does not serve: {error}"]
    made = _of_classes(source, beneath) if isinstance(source, Map) else _of_values(source, beneath)
    for note in notes:
        log.warning(note)
    write_report(
        path,
        made(
            title=title,
            grid=source.scene.grid,
            band_numbers=beneath.bands + 1 if beneath else np.zeros(0, int),
            wavelengths=beneath and beneath.wavelengths,
            notes=[*history(source.tags), *([beneath.account] if beneath else []), *notes],
            versions={"hsitools": __version__},
        ),
    )
    return path


def _own_scenes(source: Map | ValueMap) -> list[str]:
    """The scene that a map names, or those that the maps of a mosaic name."""
    files = source.scene.files
    found = [named_scene(source.tags, files)]
    if not found[0] and files and files[0].lower().endswith(".vrt"):
        found = [named_scene(read_stored(file).tags, [file]) for file in files if file.endswith(".tif")]
    return list(dict.fromkeys(filter(None, found)))


def _of_classes(source: Map, beneath: Beneath | None) -> Callable[..., ClassReport]:
    """The report, but for the fields that do not come from the pixels."""
    thinning = Thinning(source.grid, SIDE)
    labels, legend, counts = thinned_classes(source, thinning)
    image, mean, spread = None, np.zeros((len(counts), 0)), np.zeros((len(counts), 0))
    if beneath:
        # The classes whose spectra are not shown are one group.
        shown = commonest(counts)
        groups = np.full(legend.largest + 1, len(shown))
        groups[0], groups[legend.values[shown]] = -1, np.arange(len(shown))
        image, moments = beneath.look(thinning, groups[labels], len(shown) + 1)
        mean, spread = np.full((2, len(counts), len(beneath.bands)), np.nan)
        mean[shown], spread[shown] = mean_and_spread(moments[:, :-1])
    return partial(
        ClassReport,
        legend=legend,
        counts=counts,
        labels=labels,
        confidence=np.full(labels.shape, np.nan),
        image=image,
        mean=mean,
        spread=spread,
        zero=source.zero,
    )


def _of_values(source: ValueMap, beneath: Beneath | None) -> Callable[..., ValueReport]:
    thinning, parts = Thinning(source.scene.grid, SIDE), []
    scores = [band for band, unit in enumerate(source.units) if unit == SCORE and beneath][:MOST_BANDS]
    peaks = {band: np.zeros((0, 3)) for band in scores}

    def strips() -> Iterator[tuple[Window, np.ndarray]]:
        for window, strip in source.tiles():
            parts.append(strip[thinning.picked(window)][..., :MOST_BANDS].copy())
            for band in scores:
                own = find_peaks(strip[..., band]) + np.array([0, window.top, 0])
                peaks[band] = highest_peaks(np.vstack([peaks[band], own]))
            yield window, strip

    bands = summarise_values(thinning.grid, strips(), source.names, source.units)
    values = np.vstack(parts)
    if not beneath:
        return partial(ValueReport, bands=bands, values=values, image=None)
    image, moments = beneath.look(thinning, np.where(np.isnan(values).all(axis=2), -1, 0), 1)
    mean, spread = mean_and_spread(moments[:, 0])
    named = {source.names[band]: np.hstack([own, beneath.at(*own.T[1:])]) for band, own in peaks.items()}
    return partial(
        ScoreReport, bands=bands, values=values, image=image, peaks=named, mean=mean, spread=spread
    )
