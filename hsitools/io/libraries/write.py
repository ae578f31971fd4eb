"""A library as a CSV table or an ENVI library."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from hsitools.errors import OptionError
from hsitools.io.files.atomic import PathLike
from hsitools.io.files.tables import protect, write_rows
from hsitools.io.libraries.envi import envi_files, write_envi
from hsitools.io.libraries.library import Library


def library_files(path: PathLike) -> list[Path]:
    """The files that `write_library` may replace, for `check_output`. Raises for an unknown suffix."""
    path = Path(path)
    if path.suffix.lower() not in (".csv", ".sli"):
        raise OptionError(f"Cannot write spectra as {path.name}. End the name in .csv, or .sli for ENVI.")
    return [path, *envi_files(path)] if path.suffix.lower() == ".sli" else [path]


def write_library(library: Library, path: PathLike) -> None:
    """Write a table with a row for each spectrum (.csv), or an ENVI library (.sli), whole or not at all."""
    path, *sidecars = library_files(path)
    if sidecars:
        write_envi(library, path)
        return
    fields = {key: cells for key, cells in library.fields.items() if key != "name"}
    rows = (
        [name, *(as_cell(cells[row]) for cells in fields.values()), *map(_value, library.spectra[row])]
        for row, name in enumerate(library.names)
    )
    write_rows(path, ["name", *map(protect, fields), *band_headings(library)], rows)


def band_headings(library: Library) -> list[str]:
    if library.wavelengths is not None:
        return [np.format_float_positional(centre, 6, trim="-") for centre in library.wavelengths]
    numbers = range(1, library.spectra.shape[1] + 1) if library.band_numbers is None else library.band_numbers
    return [f"band_{number}" for number in numbers]


def _value(value: np.floating) -> np.floating | None:
    return value if np.isfinite(value) else None


def as_cell(text: str) -> str | float:
    """A measured number stays a number for a spreadsheet; "007" and "1.10" stay text."""
    with suppress(ValueError):
        if str(number := float(text)) == text and np.isfinite(number):
            return number
    with suppress(ValueError):
        if str(whole := int(text)) == text:
            return whole
    return text
