"""What the product understands about a scene."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.errors import OptionError, flag
from hsitools.io.formats.metadata import as_json
from hsitools.io.libraries.open import describe_library, is_library
from hsitools.io.scenes.bad_bands import bad_bands
from hsitools.io.scenes.border import border_spectra
from hsitools.io.scenes.cells import CELL, around, by_block, spread_cells
from hsitools.io.scenes.nodata import count_fill, met_fill, offered_bands
from hsitools.io.scenes.open import open_scene
from hsitools.io.scenes.survey import SAMPLE
from hsitools.scene import Scene

if TYPE_CHECKING:
    from rasterio.crs import CRS

    from hsitools.io.formats.open import Source


def info(scene: Source, **options: Any) -> dict[str, Any]:
    """A scene's size, grid, bands, nodata, scale and layout, as JSON-ready values.

    Bands are numbered from 1. What the file does not state is None. The options are those of `open_cube`.
    The bad bands and the undeclared fill are found from the same pixels as in a run.
    Of a spectral library it gives the number of `spectra`, their `names`, bands and fields.
    """
    if not isinstance(scene, Scene) and is_library(scene):
        if given := [name for name, value in options.items() if value is not None]:
            raise OptionError(f"{flag(given[0])} is for scenes, and {scene} is a library. Leave it out.")
        return describe_library(scene)
    opened = open_scene(scene, **options)
    grid, reasons = opened.grid, bad_bands(opened)
    selected = np.ones(opened.bands, bool) if opened.selected is None else opened.selected
    missing = opened.nodata
    return {
        "input": opened.name,
        "layout": opened.layout,
        "width": grid.width,
        "height": grid.height,
        "bands": opened.bands,
        "dtype": opened.dtype.name,
        "crs": _crs_text(grid.crs) if grid.crs else None,
        "transform": None if grid.transform is None else list(grid.transform[:6]),
        # JSON has no NaN or infinity.
        "nodata": missing if missing is None or np.isfinite(missing) else str(missing),
        "undeclared_fill": _fill(opened),
        "masked": opened.read_mask is not None,
        "scale": as_json(opened.scale),
        "offset": as_json(opened.offset),
        "wavelengths_nm": as_json(opened.wavelengths),
        "fwhm_nm": as_json(opened.fwhm),
        "bad_bands": list(reasons),
        "bad_band_reasons": {str(band): reason for band, reason in reasons.items()},
        "used_bands": [band for band in (np.flatnonzero(selected) + 1).tolist() if band not in reasons],
        "notes": list(opened.notes),
    }


def _fill(scene: Scene) -> dict[str, Any] | None:
    """Its share of the pixels, from cells spread over a larger scene, and the spectra of its border."""
    if not met_fill(scene) and not len(border_spectra(scene)):
        return None
    grid, bands = scene.grid, offered_bands(scene)
    cells = [grid.whole] if grid.whole.size <= SAMPLE else spread_cells(grid, SAMPLE // CELL**2)
    if scene.compressed:
        cells = [around(group) for group in by_block(cells, scene.blocks)]
    share = sum(count_fill(scene, bands, cell) for cell in cells) / sum(cell.size for cell in cells)
    return {"share": share, "border_spectra": [as_json(spectrum) for spectrum in border_spectra(scene)]}


def _crs_text(crs: CRS) -> str:
    """An authority's code where one has the same definition, whatever its name; else WKT."""
    code = crs.to_authority(confidence_threshold=70)
    return ":".join(code) if code else crs.to_wkt()
