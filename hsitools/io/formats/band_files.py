"""Scenes with a file for each band: which files of a folder are bands, and in what order."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from hsitools.errors import HsiError
from hsitools.identity import fingerprint
from hsitools.io.files.file import reading
from hsitools.io.formats.band_variables import COLOURS
from hsitools.io.formats.metadata import wavelengths_in_names
from hsitools.io.formats.satellites import SENTINEL_2, Satellite, satellite_of, with_band_facts
from hsitools.io.formats.stack import on_finer_grid, stack
from hsitools.scene import Scene

SUFFIXES = (".tif", ".tiff", ".jp2", ".img", ".dat", ".bsq", ".bil", ".png")
_BAND = re.compile(r"(?<![a-z\d])(?:b|band[-_ ]?)0*(\d+(?:\.\d+$|a)?)(?![a-z\d])", re.I)
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)\s*(?:nm|um)?$", re.I)
_COLOUR = re.compile(r"(?<![a-z])(coastal|blue|green|yellow|red(?:[-_ ]?edge)?|nir|swir)[-_]?(\d*)$", re.I)
_NO_BAND = re.compile(
    r"(?<![a-z])(b?qa|qc|ql|quality|qualit|msk|f?mask|gm|clouds?|flags?|angles?|azimuth|zenith|solar|sensor"
    r"|[sv][az]a|detfoo|unc|uncertainty|browse|thumb|preview)(?![a-z])",
    re.I,
)


def open_band_folder(folder: str, open_file: Callable[[str], Scene]) -> Scene | None:
    """The scene that a folder's band files make, or None if it holds fewer than two."""
    root = Path(folder)
    with reading(folder):
        # A Sentinel-2 SAFE folder, one of its granules, or their folder of images.
        inside = ["GRANULE/*/IMG_DATA/**/*", "IMG_DATA/**/*", "R[126]0m/*"]
        found = [*root.iterdir(), *(path for pattern in inside for path in root.glob(pattern))]
    rasters = sorted(path for path in found if path.suffix.lower() in SUFFIXES and path.name[0] != ".")
    names = _band_names(rasters)
    satellite = satellite_of([*(path.name for path in names), root.absolute().name])
    chosen = _one_file_each(names, satellite, folder)
    if len(chosen) < 2:
        return None
    members = []
    for path in chosen:
        members.append(open_file(str(path)))
        if members[-1].bands > 1:
            raise HsiError(
                f"{folder} is a folder, and {path.name} in it has {members[-1].bands} bands, "
                "so it is a scene by itself. Name the files to map."
            )
    log = logging.getLogger("hsitools")
    if others := [path.name for path in rasters if path not in chosen]:
        more = f" and {len(others) - 12} more" * (len(others) > 12)
        log.warning(f"Not taken as bands of {folder}: {', '.join(others[:12])}{more}.")
    if satellite is SENTINEL_2:
        finest = max(members, key=lambda member: member.grid.width)
        if any(member.grid.width < finest.grid.width for member in members):
            log.warning(
                f"The coarser bands of {folder} are repeated to the grid of {Path(finest.name).name}."
            )
        members = [on_finer_grid(member, finest) for member in members]
    return stack_bands(members, folder, satellite)


def stack_bands(members: Sequence[Scene], name: str, satellite: Satellite | None = None) -> Scene:
    """One scene of `members`, in their order, with what the names of their files say about the bands."""
    stems = [Path(member.name).stem for member in members]
    satellite = satellite or satellite_of(stems)
    bands = [_band(stem) if member.bands == 1 else None for stem, member in zip(stems, members, strict=True)]
    described = [
        with_band_facts(member, satellite_of([stem]) or satellite, band) if satellite and band else member
        for member, stem, band in zip(members, stems, bands, strict=True)
    ]
    scene = stack(described, name)
    if scene.wavelengths is None and scene.bands == len(members):
        named = wavelengths_in_names(stems)
        numbered = wavelengths_in_names([f"B{band}" for band in bands])
        scene = replace(scene, wavelengths=numbered if named is None else named)
    if satellite is None:
        return scene
    identity = scene.identity and fingerprint(scene.identity, satellite.name)
    return replace(scene, layout=f"{satellite.name}, {scene.layout}", identity=identity)


def _band(stem: str) -> str | None:
    """`4` of `LC08_SR_B04`, and `8A` of `T33UUU_B8A_20m`."""
    found = _BAND.findall(stem)
    return found[-1].upper() if found else None


def _band_names(rasters: list[Path]) -> dict[Path, str]:
    """The band that each file holds: by a name such as `B04`, else a colour, else a number at its end."""
    # A word that all the names have, as in `cloud_study_B1`, says nothing about one of them.
    words = {path: {word.lower() for word in _NO_BAND.findall(path.stem)} for path in rasters}
    numbered = [path for path in rasters if _band(path.stem)] or rasters
    shared = set.intersection(*(words[path] for path in numbered)) if rasters else set()
    usable = [path for path in rasters if words[path] <= shared]
    if named := {path: band for path in usable if (band := _band(path.stem))}:
        return named
    colours = {path: match for path in usable if (match := _COLOUR.search(path.stem))}
    if len(colours) > 1:
        return {path: re.sub(r"[-_ ]", "", match[0].lower()) for path, match in colours.items()}
    series = {path: match for path in usable if (match := _NUMBER.search(path.stem))}
    if len({path.stem[: match.start()] for path, match in series.items()}) > 1:
        return {}
    return {path: match[1] for path, match in series.items()}


def _one_file_each(names: dict[Path, str], satellite: Satellite | None, folder: str) -> list[Path]:
    """The files in the order of their bands. Of Sentinel-2's copies of a band, the first is the finest."""
    chosen: dict[str, Path] = {}
    for path, band in names.items():
        if satellite and band in satellite.apart:
            continue
        first = chosen.setdefault(band, path)
        products = {re.sub(r"_[126]0m(?=\.)", "", one.name) for one in (first, path)}
        if first != path and (satellite is not SENTINEL_2 or len(products) > 1):
            raise HsiError(
                f"{folder} holds band {band} twice, as {first.name} and {path.name}. "
                "Give each scene a folder of its own, or join its files with `hsitools convert --stack`."
            )
    return [chosen[band] for band in sorted(chosen, key=_place)]


def _place(band: str) -> tuple[int, float, str]:
    """Colours in the order of the spectrum, numbers by their value, and `8A` after `8`."""
    colour, number = band.rstrip("0123456789.A"), band.lstrip("abcdefghijklmnopqrstuvwxyz").rstrip("A")
    return COLOURS.index(colour) if colour else 0, float(number or 0), band
