"""What the headings of a table of spectra mean."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsitools.errors import HsiError
from hsitools.io.formats.metadata import wavelengths_in_names
from hsitools.io.libraries.numbers import nanometres

UNIT = r"nm|nanomet(?:er|re)s?|[uµμ]m|micromet(?:er|re)s?|microns?|cm-1"
NAME = re.compile(r"((spectr(a|um|al)|sample)[ _.]?)?names?|spectrum", re.I)
WAVELENGTH = re.compile(
    r"(band|cent(er|re|ral))?[\W_]*"
    rf"(wave[ _]?(lengths?|numbers?)|wave|wvl|wl|wv|lambda|λ|cent(er|re)s?|{UNIT})"
    rf"([\W_]*(in )?({UNIT}))?\W*",
    re.I,
)
BAND_NUMBER = re.compile(r"(band|channel)s?[ _.]?(number|no|#|index)?\.?", re.I)
WIDTH = re.compile(r"(fwhm|band[ _]?widths?)([\W_].*)?", re.I)
_BAND = re.compile(r"(\D*?)(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(\D*)", re.I)
_BAND_PREFIX = re.compile(r"(b|band|ch|channel|v|x)?[\W_]*", re.I)
_B8A = re.compile(r"(b|band)[ _]?8a", re.I)  # Sentinel-2's, after which no name is the band's number.
_NO_HEADING = re.compile(r"|NA|(?i:n/a|nan|-?inf(inity)?|#.+)")
_THOUSANDS = re.compile(r"^([1-9]\d?)[.,'’\s](\d{3}(?:[.,]\d+)?)$")
_SPREAD = re.compile(r"(?<![a-z])(sd|se|std|stdev|stddev|err|error|var|min|max)(?![a-z])", re.I)


@dataclass(frozen=True)
class Bands:
    """Which cells of a row or column stand for bands, and their wavelengths or else their numbers."""

    places: list[int]
    wavelengths: np.ndarray | None
    numbers: np.ndarray | None = None


def find_bands(headings: Sequence[str], name: str) -> Bands | None:
    """The bands among `headings`: the largest set that is written alike, as `500`, `X500` or `band_1`."""
    alike: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for place, heading in enumerate(_without_thousands(headings)):
        if (match := _BAND.fullmatch(heading)) and not _SPREAD.search(heading):
            alike[match[1].lower(), match[3].lower()][place] = float(match[2].replace(",", "."))
        elif len(heading) < 200 and (stated := wavelengths_in_names([heading])) is not None:
            alike["band", "nm"][place] = stated[0]
    found = [bands for words, numbers in alike.items() if (bands := _as_bands(*words, numbers))]
    found.sort(key=lambda bands: (-len(bands.places), bands.wavelengths is None))
    if len(found) > 1 and len(found[1].places) >= max(10, len(found[0].places) / 10):
        raise HsiError(
            f"{name} has two sets of bands, such as {headings[found[0].places[0]]!r} and "
            f"{headings[found[1].places[0]]!r}. Keep one, or head them all alike."
        )
    if (
        found
        and found[0].wavelengths is None
        and (extra := [p for p, cell in enumerate(headings) if _B8A.fullmatch(cell)])
    ):
        return Bands(sorted(found[0].places + extra), None)
    return found[0] if found else None


def lost_band(heading: str, place: int, bands: Bands) -> bool:
    """Whether `heading`, among or beside the bands, looks like a band's that was damaged."""
    if not bands.places[0] - 1 <= place <= bands.places[-1] + 1:
        return False
    if _NO_HEADING.fullmatch(heading):
        return True
    if bands.wavelengths is None or not (match := _BAND.fullmatch(heading)) or _SPREAD.search(heading):
        return False
    centre, nearest = float(match[2].replace(",", ".")), np.argsort(abs(np.array(bands.places) - place))[:2]
    first, second = bands.wavelengths[nearest]
    return any(
        0 < abs(size * centre - first) <= 1.5 * abs(second - first) and size * centre != second
        for size in (1, 1000)
    )


def axis_of(numbers: np.ndarray, heading: str) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Wavelengths in nanometres and None; or None and band numbers from 1, if that is what `numbers` are."""
    unit = re.search(UNIT, heading, re.I)
    if not unit and not (numbers % 1).any() and numbers.min() < 100:
        return None, numbers.astype(int) + (numbers.min() == 0)
    wavenumbers = re.search(r"wave[ _]?number|cm-1", heading, re.I)
    return nanometres(numbers, None, "wavenumber" if wavenumbers else None)[0], None


def is_axis(numbers: np.ndarray) -> bool:
    """Whether `numbers` could be band centres: of one magnitude, and in order but for a few steps."""
    if len(numbers) < 2 or not np.isfinite(numbers).all() or numbers.min() < 0.1:
        return False
    steps = np.sign(np.diff(numbers))
    in_order = max((steps > 0).mean(), (steps < 0).mean()) >= 0.9
    return bool(in_order and (numbers.min() >= 100 or numbers.max() < 100))


def _without_thousands(headings: Sequence[str]) -> list[str]:
    """A spreadsheet's "1,000.0" and "1 000" are 1000. So is "1,000" or "1.000" beside nanometres."""
    hundreds = [heading for heading in headings if re.fullmatch(r"[1-9]\d\d([.,]\d\d?)?", heading)]
    grouped = len(hundreds) > 1 or any(heading.startswith("9") for heading in hundreds)
    return [
        _THOUSANDS.sub(r"\1\2", heading) if grouped or not _BAND.fullmatch(heading) else heading
        for heading in headings
    ]


def _as_bands(prefix: str, suffix: str, numbers: dict[int, float]) -> Bands | None:
    places = _without_years(numbers)
    values = np.array([numbers[place] for place in places])
    wavelengths, band_numbers = axis_of(values, prefix + suffix) if len(places) > 1 else (None, None)
    if wavelengths is not None and wavelengths.min() >= 100:
        return Bands(places, wavelengths)
    if band_numbers is None or len(set(band_numbers)) < len(places):
        return None
    # Bare numbers must count, and level_1 to level_3 are fields.
    counting = len(places) > 2 and (np.diff(band_numbers) == 1).all()
    worded = _BAND_PREFIX.fullmatch(prefix + suffix) or len(places) >= 10
    return Bands(places, None, band_numbers) if (worded if prefix + suffix else counting) else None


def _without_years(numbers: dict[int, float]) -> list[int]:
    """The places of `numbers`, less a few years that stand apart before or after the wavelengths."""
    places = list(numbers)
    for _ in ("first", "last"):
        values = [numbers[place] for place in places]
        years = next((count for count, year in enumerate(values) if year % 1 or not 1950 < year < 2100), 0)
        if 0 < years <= 5 and len(values) >= years + 10 and abs(values[years] - values[years - 1]) > 300:
            places = places[years:]
        places.reverse()
    return places
