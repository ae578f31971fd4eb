"""Mean spectra with their deviations, in files that read back as a library of the means alone."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from hsitools.io.files.atomic import PathLike, replacing
from hsitools.io.files.tables import protect
from hsitools.io.libraries.library import Library
from hsitools.io.libraries.write import as_cell, band_headings, library_files, write_library


def spectra_files(path: PathLike) -> list[Path]:
    """The files that `write_spectra` may replace."""
    first, *sidecars = library_files(path)
    return [first, *sidecars, first.with_name(f"{first.stem}_sd.csv")] if sidecars else [first]


def write_spectra(means: Library, deviations: np.ndarray, path: PathLike) -> None:
    """Deviations are the columns `sd_400` and so on: in the one table, or in one beside an ENVI library."""
    bands = band_headings(means)
    spread = {"%.6g": ([f"sd_{band}" for band in bands], deviations)}
    first, *sidecars = spectra_files(path)
    if sidecars:
        _write_table(sidecars[-1], means, spread)
        write_library(means, first)
    else:
        _write_table(first, means, spread | {"%.8g": (bands, means.spectra)})


def _write_table(path: Path, library: Library, blocks: Mapping[str, tuple[list[str], np.ndarray]]) -> None:
    """`blocks` are headings and numbers, by their format. Formatting whole rows is far quicker."""
    line = "".join(f",{form}" * len(headings) for form, (headings, _) in blocks.items()) + "\r\n"
    headings = [heading for own, _ in blocks.values() for heading in own]
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerow(["name", *map(protect, library.fields), *headings])
        # The writer must end its rows in order to quote line breaks, but the numbers are still to come.
        text = csv.writer(SimpleNamespace(write=lambda start: file.write(start.removesuffix("\r\n"))))
        for row, name in enumerate(library.names):
            cells = [name, *(as_cell(cells[row]) for cells in library.fields.values())]
            text.writerow(protect(cell) if isinstance(cell, str) else cell for cell in cells)
            numbers = np.concatenate([values[row] for _, values in blocks.values()])
            file.write((line % tuple(numbers.tolist())).replace("nan", ""))
