"""The text files of the USGS spectral library. Version 7 keeps the bands in files of their own."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from hsitools.errors import HsiError
from hsitools.identity import file_state
from hsitools.io.libraries.library import REFLECTANCE, Library, first_words
from hsitools.io.libraries.numbers import nanometres, read_columns, read_numbers
from hsitools.io.libraries.text import read_lines
from hsitools.wording import some

VERSION_6 = re.compile(rb"\A\W*USGS Digital Spectral Library")
VERSION_7 = re.compile(rb"\A\W*\w+ +Record= *\d+:")
# The files of version 7 that hold no spectrum.
COMPANION = re.compile(
    rb"\A\W*\w+ +Record= *\d+:\s*(wavelength|wavenumber|bandpass|resolution|errors?\b|errorbars|"
    rb"[^\n]*\b(wavelengths|waves|fwhm|resolution|bandpass(es)?|srf|response)\b(?![^\n]*\b(AREF|RREF|RTGC|TRAN)\b))",
    re.I,
)
_TITLE = re.compile(r"(.*?)\s+(\S+) +(AREF|RREF|RTGC|TRAN)")
_INSTRUMENT = re.compile(r"ASDFR|ASDHR|ASDNG|ASD|BECK|NIC4|AVIRIS", re.I)


def read_usgs_6(path: Path) -> Library:
    """Below a rule: a title, a history, and columns of wavelength, reflectance and its deviation."""
    lines = read_lines(path)
    rule = next((place for place, line in enumerate(lines[:-1]) if line.startswith("-----")), None)
    if rule is None:
        raise HsiError(f"{path} ends before its title. Copy it again.")
    # Fortran writes a number that is too wide for its column as asterisks.
    values = [re.sub(r"\*{3,}", " nan ", line) for line in lines[rule + 3 :]]
    columns = read_columns(values, str(path), rule + 4)
    columns = columns[np.isfinite(columns[:, 0])]
    return _library(path, lines[rule + 1], columns[:, 1], nanometres(columns[:, 0])[0])


def read_usgs_7(path: Path) -> Library:
    """A title, and a column of reflectance."""
    first, values = _record(path)
    if COMPANION.match(first.encode()):
        raise HsiError(
            f"{path} holds the bands or error bars of USGS spectra, and no spectrum. Give its folder instead."
        )
    title = first.partition(":")[2]
    instrument = _INSTRUMENT.match(match[2]) if (match := _TITLE.match(title)) else None
    centres = _companion(path, first, len(values), "wavelength", instrument)
    widths = _companion(path, first, len(values), "bandpass|fwhm|resolution", instrument)
    if centres is None:
        if len(values) != 2151:
            raise HsiError(
                f"{path} needs the library's file of {len(values)} wavelengths, whose name holds "
                "'Wavelengths'. Put that in the same folder, or in the one above."
            )
        note = "USGS spectra of 2,151 bands with no file of wavelengths are taken as ASD's, 350 to 2500 nm."
        return _library(path, title, values, np.arange(350.0, 2501)).noting(note)
    known = np.isfinite(centres[1])
    wavelengths, fwhm = nanometres(centres[1][known], widths and widths[1][known])
    # The files hold float32, so that 0.35 µm is 0.34999999.
    return _library(
        path,
        title,
        values[known],
        None if wavelengths is None else wavelengths.round(3),
        fwhm,
        tuple(str(found[0]) for found in (centres, widths) if found),
    )


def _library(
    path: Path,
    title: str,
    values: np.ndarray,
    wavelengths: np.ndarray | None,
    fwhm: np.ndarray | None = None,
    files: tuple[str, ...] = (),
) -> Library:
    """A title is a name, the instrument's code, and the kind of measurement."""
    name, instrument, kind = match.groups() if (match := _TITLE.match(title)) else (title, "", "")
    return Library(
        str(path),
        values[None],
        [" ".join(name.split()) or path.stem],
        wavelengths,
        fwhm,
        {"material": first_words([name]), "instrument": [instrument]},
        (str(path), *files),
        units="transmittance" if kind == "TRAN" else REFLECTANCE,
    )


def _record(path: Path) -> tuple[str, np.ndarray]:
    first, *lines = read_lines(path)
    cells = " ".join(lines).split()
    return first, read_numbers(cells, lambda index: f"{path}, line {index + 2}")


def _companion(
    path: Path, first: str, bands: int, words: str, instrument: re.Match[str] | None
) -> tuple[Path, np.ndarray] | None:
    """The nearest file of this many wavelengths, or widths, that fits the spectrum's instrument."""
    version, code = first.split()[0], instrument[0].upper() if instrument else ""
    for folder in path.absolute().parents[:3]:
        found = []
        for file in _named_like(file_state(folder), words):
            title, values = _kept_record(file_state(file))
            own = title.split()[0] == version
            stated = _INSTRUMENT.search(title.partition(":")[2])
            # A library convolved to a sensor has one set of bands, and keeps each spectrum's old code.
            fits = (
                not stated
                or code.startswith(stated[0].upper())
                or (own and version.lower().startswith("s07"))
            )
            if len(values) == bands and (fits or words == "wavelength"):
                found.append(((own, fits), file, values))
        best = [(file, values) for rank, file, values in found if rank == max(other[0] for other in found)]
        if any(not np.allclose(values, best[0][1], rtol=1e-4, equal_nan=True) for _, values in best):
            names = some([file.name for file, _ in best])
            raise HsiError(f"The bands of {path} could be those of {names}. Keep the right one beside it.")
        if best:
            return best[0]
    return None


@lru_cache(maxsize=64)
def _named_like(folder_state: tuple[str, int, int, int], words: str) -> list[Path]:
    """Thousands of spectra ask for the same few files, so these two remember, while nothing changes."""
    files = [file for file in Path(folder_state[0]).glob("*.txt") if re.search(words, file.name, re.I)]
    return sorted(file for file in files if file.is_file() and COMPANION.match(file.read_bytes()[:200]))


@lru_cache(maxsize=64)
def _kept_record(state: tuple[str, int, int, int]) -> tuple[str, np.ndarray]:
    return _record(Path(state[0]))
