"""From files, folders or an array to a Library."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsitools.contract.registry import registry
from hsitools.errors import HsiError
from hsitools.io.files.file import is_local, reading, redact
from hsitools.io.files.vector_files import split_layer
from hsitools.io.formats.metadata import as_json
from hsitools.io.formats.open import plain_path
from hsitools.io.libraries import usgs
from hsitools.io.libraries.dataarray import from_dataarray, to_dataarray
from hsitools.io.libraries.detect import TABLES, reader_for, start_of
from hsitools.io.libraries.join import join
from hsitools.io.libraries.library import Library
from hsitools.io.libraries.table import read_table
from hsitools.wording import some

if TYPE_CHECKING:
    from xarray import DataArray

    OneSource = str | os.PathLike[str] | DataArray | Library
    LibrarySource = OneSource | Sequence[OneSource]

KINDS = "an ENVI library, a CSV table, or a USGS, ECOSTRESS, ASD, SVC, Spectral Evolution or EnMAP-Box file"
# Whatever else is in a folder with one of these, it may be a scene.
_OF_SCENES = {".tif", ".tiff", ".jp2", ".nc", ".h5", ".he5", ".hdf", ".hdr", ".vrt", ".npy", ".safe", ".zarr"}
_OF_STORES = {"zarr.json", ".zgroup", ".zarray"}


def open_library(path: LibrarySource) -> DataArray:
    """Open a spectral library as a DataArray with the dimensions spectrum and band.

    Its coordinates are `name` and the library's fields, as text, and `wavelength` and `fwhm` in
    nanometres where they are known. Missing values are NaN. Where a file says that it holds percent or
    scaled reflectance, the values are fractions of 1.

    Args:
        path: A file, a folder of files, or a list of these.
    """
    library = read_library(path)
    for note in library.notes:
        logging.getLogger("hsitools").warning(note)
    return to_dataarray(library)


def read_library(source: LibrarySource) -> Library:
    """The library in a file, a folder, a DataArray, or a list of these."""
    if isinstance(source, Library):
        return source
    if isinstance(source, str | os.PathLike):
        library = _read_path(plain_path(source))
    elif isinstance(source, list | tuple) and source:
        parts = [read_library(one) for one in source]
        library = parts[0] if len(parts) == 1 else join(parts, some([part.name for part in parts], 2))
    elif hasattr(source, "coords") and not hasattr(source, "data_vars"):
        library = from_dataarray(source)  # type: ignore[arg-type]
    else:
        raise HsiError(
            f"A {type(source).__name__} is not a library. Give a path, a list of paths, or a "
            'DataArray(values, dims=("spectrum", "band")).'
        )
    return _checked(library)


def is_library(path: object) -> bool:
    """Whether `path` names a library and no scene, going by little more than its first bytes."""
    if not isinstance(path, str | os.PathLike) or not is_local(name := plain_path(path)):
        return False
    file = Path(split_layer(name)[0])
    try:
        if not file.is_dir():
            return file.is_file() and _holds_spectra(file)
        found = False
        for member in _files_in(file, hidden=True):
            suspect = member.suffix.lower() in _OF_SCENES
            spectra = (suspect or not found) and _holds_spectra(member)
            if member.name in _OF_STORES or (suspect and not spectra):
                return False
            found |= spectra
    except (OSError, HsiError):
        return False
    return found


def describe_library(source: LibrarySource) -> dict[str, Any]:
    """What `info` says of a library, as JSON-ready values."""
    library = read_library(source)
    return {
        "input": library.name,
        "spectra": len(library.names),
        "bands": library.spectra.shape[1],
        "wavelengths_nm": as_json(library.wavelengths),
        "fwhm_nm": as_json(library.fwhm),
        "names": library.names,
        "fields": library.fields,
        "units": library.units,
        "range": [float(np.nanmin(library.spectra)), float(np.nanmax(library.spectra))],
        "missing_values": int(np.isnan(library.spectra).sum()),
        "notes": list(library.notes),
    }


def _holds_spectra(file: Path) -> bool:
    return reader_for(file, start_of(file)) is not None or _by_plugin(str(file)) is not None


def _by_plugin(name: str) -> Library | None:
    try:
        array = registry().manager.hook.hsitools_open_library(path=name)
    except HsiError:
        raise
    except Exception as error:
        raise HsiError(
            f"A plugin failed to read {redact(name)}: {type(error).__name__}: {redact(error)}\n"
            "Check that the file is whole; if so, update or remove that plugin."
        ) from None
    if array is None:
        return None
    if not hasattr(array, "coords"):
        raise HsiError(f"A plugin opened {redact(name)} as a {type(array).__name__}, and not as a DataArray.")
    return replace(from_dataarray(array, redact(name)), files=(name,) if Path(name).is_file() else ())


def _read_path(name: str) -> Library:
    if library := _by_plugin(name):
        return library
    if not is_local(name):
        raise HsiError(f"{redact(name)} is not a local file, as a library must be. Download it.")
    file, layer = split_layer(name)
    if not (path := Path(file)).exists():
        raise HsiError(f"{file} does not exist. Check the path.")
    with reading(name):
        if path.is_dir():
            return _read_folder(path)
        if not (start := start_of(path)):
            raise HsiError(f"{path} is empty (0 bytes). Copy it again.")
        if reader := reader_for(path, start, layer):
            return _with_file(reader(path), path)
        if path.suffix.lower() in TABLES:
            return _with_file(read_table(path), path)
    if path.suffix.lower() == ".sli":
        raise HsiError(f"{path} has no header of an ENVI library. Put {path.stem}.hdr beside it.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise HsiError(f'{path} is a workbook. Save its sheet of spectra as "CSV UTF-8".')
    raise HsiError(f"{path} is not a spectral library. Give {KINDS}.")


def _read_folder(folder: Path) -> Library:
    """Every library in a folder and below it. The fields `file` and `folder` say where each came from."""
    parts, others = [], []
    used: set[str] = set()
    # Headers first, since each says which of the other files are its data and its class table.
    files = list(_files_in(folder))
    for file in sorted(files, key=lambda file: file.suffix.lower() != ".hdr"):
        if str(file) in used or usgs.COMPANION.match(start := start_of(file)):
            continue
        part = _by_plugin(str(file))
        if part is None and (reader := reader_for(file, start)):
            part = reader(file)
        if part is None:
            others.append(file)
            continue
        part, place = _with_file(part, file), file.relative_to(folder)
        where = {"file": place.name, **({"folder": place.parent.as_posix()} if place.parent.parts else {})}
        fields = {key: [cell] * len(part.names) for key, cell in where.items() if key not in part.fields}
        parts.append((place, replace(part, fields=part.fields | fields)))
        used.update(part.files)
    if not parts:
        raise HsiError(f"The folder {folder} holds no spectra. Give one that has {KINDS}.")
    library = join([part for _, part in sorted(parts, key=lambda pair: pair[0])], str(folder))
    if others := [file for file in others if str(file) not in used]:
        return library.noting(
            f"Files that are no library are left out: {some([file.name for file in others])}."
        )
    return library


def _files_in(folder: Path, hidden: bool = False) -> Iterator[Path]:
    """Each file of a folder, and then those of its subfolders."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files = (Path(parent, name) for name in sorted(names) if hidden or not name.startswith((".", "~$")))
        yield from (file for file in files if file.is_file())


def _with_file(library: Library, path: Path) -> Library:
    return library if library.files else replace(library, files=(str(path),))


def _checked(library: Library) -> Library:
    """Whatever the reader, every spectrum has a value and every wavelength is plausible."""
    if library.wavelengths is not None and not (library.wavelengths >= 100).all():
        raise HsiError(
            f"{library.name} has wavelengths from {library.wavelengths.min():g} to "
            f"{library.wavelengths.max():g} nm. Write them all in one unit, with no thousands separator."
        )
    if (filled := np.isfinite(library.spectra).any(axis=1)).all():
        return library
    if not filled.any():
        raise HsiError(f"Every value in {library.name} is missing. Check the file.")
    empty = [name for name, has in zip(library.names, filled, strict=True) if not has]
    return library.take(filled).noting(f"Spectra with no values are left out: {some(empty)}.")
