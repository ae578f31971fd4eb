"""`hsitools spectra`."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.engine.progress import Bars
from hsitools.engine.settings import Settings, take_settings
from hsitools.errors import HsiError, OptionError
from hsitools.extraction.measure import Measured, measure
from hsitools.extraction.objects import ObjectZones
from hsitools.extraction.write import spectra_files, write_spectra
from hsitools.extraction.zones import ClassZones, FeatureZones, Members, Zones
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.io.files.tables import MAX_BYTES
from hsitools.io.files.vector_files import is_vector
from hsitools.io.labels.open import sources_in
from hsitools.io.libraries.dataarray import to_dataarray
from hsitools.io.libraries.headings import NAME, find_bands
from hsitools.io.libraries.library import Library
from hsitools.io.scenes.bad_bands import dead_bands
from hsitools.io.scenes.bands import format_ranges
from hsitools.io.scenes.inputs import Inputs
from hsitools.io.scenes.nodata import met_fill, offered_bands
from hsitools.io.scenes.survey import survey
from hsitools.paths import local_path
from hsitools.scene import Scene
from hsitools.wording import some

if TYPE_CHECKING:
    from xarray import DataArray


def spectra(
    scene: Any,
    by: Any,
    output: PathLike | None = None,
    *,
    label_field: str | None = None,
    each: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> DataArray:
    """The mean spectrum of each class of a map or of labels, with its deviation and its count of pixels.

    Args:
        scene: A path, a cube, or any DataArray with bands.
        by: A map, or labels in any form that `run` takes.
        output: A `.csv` table or an `.sli` ENVI library to write, if any.
        label_field: The field of features that holds their class, or with `each` their name.
        each: Give a spectrum for every feature, or for every connected object of a raster.
        overwrite: Whether to replace files that exist.
        **options: Input options, `workers` and `progress`.

    Returns:
        A library like those of `open_library`, in the scene's physical units and with NaN in bad bands. Its
        coordinates include `pixels` and `sd`, the standard deviation. `attrs["notes"]` says what is left out.
    """
    inputs, settings = Inputs.take_for_reading(options), take_settings(options)
    opened, zones = inputs.open(scene), _open_zones(by, label_field, each)
    output = None if output is None else local_path(output)
    for file in spectra_files(output) if output else ():
        check_output(file, overwrite, [*opened.files, *zones.files])

    notes: list[str] = []
    measured = scene_spectra(opened, zones.members(opened.grid), settings, notes)
    names, fields, order = zones.table(measured.zones)
    if not (found := measured.pixels > 0).any():
        raise HsiError(f"{zones.name} lies only on nodata of {opened.name}. Check --nodata and --mask.")
    if not found.all():
        lost = list(compress(names, ~found))
        notes.append(f"Left out, for lying only on nodata ({len(lost):,}): {some(lost)}.")
    kept = order[found[order]]
    shown = selected_bands(opened)
    centres, widths = (None if known is None else known[shown] for known in (opened.wavelengths, opened.fwhm))
    fields = _own_fields(fields, names, notes) | {"pixels": list(map(str, measured.pixels.tolist()))}
    means = Library(opened.name, measured.mean, names, centres, widths, fields, band_numbers=shown + 1)
    means, deviations = means.take(kept), measured.deviation[kept]
    if output:
        write_spectra(means, deviations, output)
        if output.suffix.lower() == ".csv" and output.stat().st_size > MAX_BYTES:
            notes.append(f"--library reads no table over {MAX_BYTES // 10**6} MB. For that, write an .sli.")

    notes = list(dict.fromkeys([*zones.notes, *notes]))
    for note in notes:
        logging.getLogger("hsitools").info(note)
    more = {"pixels": ("spectrum", measured.pixels[kept]), "sd": (("spectrum", "band"), deviations)}
    return to_dataarray(means).assign_coords(more).assign_attrs(notes=notes)


def _open_zones(source: Any, field: str | None, each: bool) -> Zones:
    if not each:
        return ClassZones(source, field)
    if len(sources := sources_in(source)) > 1:
        raise OptionError(f"--each takes one file for --by, not {len(sources)}. Run it for each in turn.")
    if is_vector(sources[0]):
        return FeatureZones(sources[0], field)
    return ObjectZones(sources[0], field)


def selected_bands(scene: Scene) -> np.ndarray:
    return np.arange(scene.bands) if scene.selected is None else np.flatnonzero(scene.selected)


def scene_spectra(scene: Scene, tiles: Iterable[Members], settings: Settings, notes: list[str]) -> Measured:
    """The zones' spectra in the selected bands, with NaN in those that are bad."""
    measured = measure(scene, _with_progress(tiles, scene, settings), settings.threads)
    selected = selected_bands(scene)
    offered = offered_bands(scene)
    good = ~np.isnan(measured.mean).all(axis=0)
    if measured.pixels.any() and _seems_dead(measured):
        good &= ~np.isin(offered + 1, list(dead_bands(scene, survey(scene))))
    if met_fill(scene):
        notes.append("Undeclared fill is taken as nodata. If it is ground, use --keep-fill.")
    if not len(bad := np.setdiff1d(selected, offered[good])):
        return measured
    notes.append(f"Bad bands have no values: {format_ranges(bad + 1)}.")
    mean, deviation = np.full((2, len(measured.zones), len(selected)), np.nan)
    columns = np.searchsorted(selected, offered[good])
    mean[:, columns], deviation[:, columns] = measured.mean[:, good], measured.deviation[:, good]
    return measured._replace(mean=mean, deviation=deviation)


def _seems_dead(measured: Measured) -> bool:
    """Whether a band may be dead. Only the rest of the scene tells that from dark or even ground."""
    low, high = np.fmin.reduce(measured.mean), np.fmax.reduce(measured.mean)
    constant = (low == high) & (np.fmax.reduce(measured.deviation) <= 1e-6 * np.abs(high))
    # A single pixel is constant in every band.
    return bool((constant & (high == 0) if constant[~np.isnan(high)].all() else constant).any())


def _with_progress(tiles: Iterable[Members], scene: Scene, settings: Settings) -> Iterator[Members]:
    """Tiles come from the top down."""
    with Bars(settings.progress).bar("Reading spectra", 100) as advance:
        done = 0
        for tile in tiles:
            yield tile
            for _ in range(done, done := max(done, 100 * int(tile.rows.max(initial=0)) // scene.grid.height)):
                advance()
        for _ in range(done, 100):
            advance()


def _own_fields(fields: dict[str, list[str]], names: list[str], notes: list[str]) -> dict[str, list[str]]:
    """The user's fields, under headings that are not read back as names, counts or bands."""
    headings = list(fields)
    try:
        bands = find_bands(headings, "")
        like_bands = [headings[place] for place in bands.places] if bands else []
    except HsiError:
        like_bands = [heading for heading in headings if any(map(str.isdigit, heading))]
    if like_bands:
        notes.append(f"Fields that would read back as bands are left out: {some(like_bands)}.")
    return {
        f"{key}_field" if NAME.fullmatch(key) or key.casefold() in ("pixels", "sd") else key: cells
        for key, cells in fields.items()
        if key not in like_bands and not (key.casefold() == "name" and cells == names)
    }
