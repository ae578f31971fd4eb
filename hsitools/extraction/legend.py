"""`hsitools legend`, with the materials of a library that each class is most like."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.errors import HsiError, OptionError, flag
from hsitools.io.files.atomic import PathLike
from hsitools.maps.open import Map, open_map
from hsitools.maps.origin import input_options, named_scene
from hsitools.maps.table import check_table_output, measure_classes, write_table
from hsitools.matching import band_depths, comparable, shapes, spectral_angles, usual_bands

if TYPE_CHECKING:
    from hsitools.extraction.zones import Members
    from hsitools.io.libraries.library import Library
    from hsitools.maps.open import MapSource
    from hsitools.scene import Scene

MATCHES = 3
log = logging.getLogger("hsitools")


def write_legend(
    labels: MapSource,
    output: PathLike | None = None,
    overwrite: bool = False,
    *,
    library: Any = None,
    scene: Any = None,
    label_field: str | None = None,
    material: str | Sequence[str] = (),
    continuum: bool = False,
    **options: Any,
) -> list[dict[str, Any]]:
    """List a map's classes with their mapped areas, and write them as a table for `relabel` to read back.

    Args:
        labels: A map: a path or a DataArray.
        output: The .csv file to write, if any.
        overwrite: Whether to replace a file that exists.
        library: A spectral library, from which to suggest what each class is.
        scene: The scene that gives the classes' mean spectra. By default, the one that the map names.
        label_field: Suggest the values of this field of the library, instead of single spectra.
        material: Suggest only these materials of the library, each a name or the value of a field.
        continuum: Compare the shapes of the absorptions alone.
        **options: Input options for the scene.

    Returns:
        For each class: `value`, `name`, `color`, `pixels` and `area_ha` (None without a CRS). With a library,
        also `matches`: the best three, each with its `name` and its `angle` in degrees.
    """
    source = open_map(labels)
    given = {key: value for key, value in options.items() if value is not None}
    if library is None:
        asked = {"scene": scene, "label_field": label_field, "material": material or None}
        asked |= {"continuum": continuum or None} | given
        if key := next((key for key, value in asked.items() if value is not None), None):
            raise OptionError(
                f"{flag(key)} is for suggesting materials. Give --library too, or leave it out."
            )
        check_table_output(output, overwrite, source.files)
        return write_table(source, measure_classes(source), output)

    from hsitools.engine.settings import take_settings
    from hsitools.extraction.spectra import scene_spectra, selected_bands
    from hsitools.io.libraries.open import read_library

    materials, notes = read_library(library), list[str]()
    opened = _scene_of(source, scene, given)
    check_table_output(output, overwrite, [*source.files, *opened.files, *materials.files])
    materials = on_scene(materials, opened, [material] if isinstance(material, str) else material)
    classes, names = materials.classes(label_field)
    spectra = shapes(materials.spectra, materials.wavelengths, continuum)
    usable = comparable(materials.spectra, materials.names, notes.append, spectra if continuum else None)
    measured = scene_spectra(opened, _members(source), take_settings(given), notes)
    for note in (*materials.notes, *notes):
        log.warning(note)

    means = measured.mean[:, np.isin(selected_bands(opened) + 1, np.asarray(materials.band_numbers))]
    means = band_depths(means, materials.wavelengths) if continuum else means
    table = spectral_angles(means, spectra[usable])
    matches = {
        zone: _best(angles, classes[usable], names)
        for zone, angles in zip(measured.zones.tolist(), table, strict=True)
    }
    rows = [
        row | {"matches": matches.get(row["value"] or source.zero, [])} for row in measure_classes(source)
    ]
    return write_table(source, rows, output)


def _best(angles: np.ndarray, classes: np.ndarray, names: list[str]) -> list[dict[str, Any]]:
    """A class is as near as its nearest spectrum."""
    nearest = np.full(len(names), np.inf)
    np.fmin.at(nearest, classes, angles)
    best = np.argsort(nearest, kind="stable")[:MATCHES]
    return [{"name": names[at], "angle": round(float(nearest[at]), 3)} for at in best if nearest[at] < 90]


def _members(source: Map) -> Iterator[Members]:
    from hsitools.extraction.zones import Members
    from hsitools.io.labels.pixels import TILE

    for window, strip in source.tiles():
        for left in range(0, strip.shape[1], TILE):
            rows, columns = np.nonzero(tile := strip[:, left : left + TILE])
            yield Members(rows + window.top, columns + left, tile[rows, columns].astype(np.int64))


def on_scene(library: Library, scene: Scene, materials: Sequence[str] = ()) -> Library:
    """The library, or its `materials`, on the good bands that it shares with the scene, and in its units."""
    from hsitools.io.libraries.bands import on_bands
    from hsitools.io.scenes.library_sample import good_sample, whole_sample
    from hsitools.io.scenes.survey import survey

    seen = survey(scene)
    own = good_sample(scene, seen)
    centres, whole = own.wavelengths, whole_sample(scene, seen)
    placed = on_bands(library, centres, own.fwhm, own.numbers, scene.bands, own.pixels, whole, materials)
    kept = usual_bands(placed.spectra)
    placed = placed.take(np.isfinite(placed.spectra[:, kept]).any(axis=1))
    return replace(
        placed,
        spectra=placed.spectra[:, kept],
        wavelengths=None if centres is None else centres[kept],
        fwhm=None,
        band_numbers=own.numbers[kept],
    )


def _scene_of(source: Map, scene: Any, given: dict[str, Any]) -> Scene:
    """The scene that was given, or else the map's own, read with the options that the map records."""
    from hsitools.io.scenes.inputs import Inputs

    if scene is None:
        scene = _named_scene(source)
        for key, value in input_options(source.tags).items():
            given.setdefault(key, value)
    opened = Inputs.take(given).open(scene)
    own, other = source.grid, opened.grid
    if own.shape != other.shape:
        raise HsiError(
            f"{opened.name} is {other.width} × {other.height} pixels and the map {own.width} × {own.height}. "
            "Give --scene the scene that the map was made from."
        )
    if own.transform and other.transform:
        corners = np.array([[0, own.width, 0], [0, 0, own.height], [1, 1, 1]])
        moved = np.reshape(list(~other.transform @ own.transform), (3, 3)) @ corners
        if np.abs(moved - corners).max() > 0.5:
            raise HsiError(f"{opened.name} lies elsewhere than the map. Give --scene the map's own scene.")
    return opened


def _named_scene(source: Map) -> str:
    if not (name := source.tags.get("HSITOOLS_INPUT")):
        raise HsiError(f"{source.scene.name} names no scene, and --library needs its spectra. Give --scene.")
    if found := named_scene(source.tags, source.files):
        return found
    raise HsiError(f"{source.scene.name} was made from {name}, which is not a file here now. Give --scene.")
