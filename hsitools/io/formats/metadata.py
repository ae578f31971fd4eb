"""What files say about their bands and values, in the units that a Scene holds."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from hsitools.errors import HsiError

_NANOMETRES_IN = {
    r"nm|nanomet(er|re)s?": 1.0,
    r"[uµμ]m|micromet(er|re)s?|microns?": 1e3,
    r"mm|millimet(er|re)s?": 1e6,
    r"cm|centimet(er|re)s?": 1e7,
    r"m|met(er|re)s?": 1e9,
    r"angstroms?": 0.1,
}
_NO_LENGTH = re.compile(r"index|[gm]hz|.*(year|month|week|day|date|time|hour|second).*|doy")
YEARS = (1970, 2060)
"""Numbers that all lie in this range, and have no unit, are the dates of a time series."""
NUMBER = r"\d+\.?\d*|\.\d+"
# Headers name no encoding, so the micro sign is whatever is not ASCII.
_IN_NAME = re.compile(rf"((?:{NUMBER})(?:e[-+]?\d+)?)[\s_]*(?:[nu]m|[^\0-~]+m|nanomet|micro)", re.I)
_WITHOUT_UNIT = re.compile(
    rf"(?:(b|band|x|r|rrs|sr|rho[a-z]*|refl[a-z]*|w|wl|wvl|wave[a-z]*|lambda)[\s_]*)?((?!0\d)(?:{NUMBER}))",
    re.I,
)


def in_nanometres(
    centres: Any, widths: Any = None, units: str | None = None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Band centres and widths in nanometres, or None where they are absent or are no wavelengths.

    Imaging spectrometers work between 0.2 and 20 µm, so the size of the numbers tells micrometres from
    nanometres. That settles a missing unit, and overrules one of the two written for the other.
    """
    if centres is None:
        return None, None
    centres = np.asarray(centres, float).ravel()
    widths = None if widths is None else np.asarray(widths, float).ravel()
    unit = (units or "").strip().lower()
    counts_bands = np.array_equal(centres - centres[0], np.arange(len(centres))) and centres[0] <= 1
    if counts_bands or _NO_LENGTH.fullmatch(unit) or not np.isfinite(centres).all() or centres.max() <= 0:
        return None, None
    if unit in ("wavenumber", "cm-1", "1/cm"):
        return 1e7 / centres, None if widths is None else 1e7 * widths / centres**2
    factor = next((size for name, size in _NANOMETRES_IN.items() if re.fullmatch(name, unit)), None)
    if factor is None and YEARS[0] <= centres.min() <= centres.max() <= YEARS[1]:
        return None, None
    if factor is None or factor in (1.0, 1e3):
        factor = 1e3 if centres.max() < 100 else 1.0
        # Dates such as 19840301.
        if centres.max() > 1e5:
            return None, None
    return (centres * factor).round(6), None if widths is None else (widths * factor).round(6)


def wavelengths_in_names(names: Sequence[str | None]) -> np.ndarray | None:
    """Nanometres from names such as `band 1 (418.24 Nanometers)`, `418.24` or `Band_503`, if all have one."""
    with_unit = [match[1] for name in names if (match := _IN_NAME.search(name or ""))]
    if names and len(with_unit) == len(names):
        return in_nanometres(with_unit, units="nm")[0]
    bare = [match for name in names if (match := _WITHOUT_UNIT.fullmatch((name or "").strip()))]
    if not names or len(bare) < len(names):
        return None
    numbers = np.array([match[2] for match in bare], float)
    if not (numbers % 1).any():
        # Whole numbers that start low, or that count, are the numbers of bands or of days.
        counting = any(match[1] for match in bare) and (len(bare) < 3 or np.median(abs(np.diff(numbers))) < 2)
        if counting or numbers.min() < 300 or numbers.max() <= 366:
            return None
    centres = in_nanometres(numbers)[0]
    return centres if centres is not None and 200 <= centres.min() <= centres.max() <= 15_000 else None


def per_band(values: Any, bands: int, what: str, name: str) -> np.ndarray | None:
    """One number for each band. A list of another length cannot be matched to the bands, and is refused."""
    if values is None:
        return None
    try:
        numbers = np.asarray(values, float).ravel()
    except ValueError as error:
        raise HsiError(
            f"The {what} list of {name} is not all numbers ({error}). It needs one for each band."
        ) from None
    if len(numbers) != bands:
        raise HsiError(
            f"{name} has {bands} bands, but its {what} list has {len(numbers)} values. "
            "Check that the image and its metadata belong together."
        )
    return numbers


def as_json(values: np.ndarray | None) -> list[float | None] | None:
    """JSON has no NaN or infinity."""
    return None if values is None else [value if np.isfinite(value) else None for value in values.tolist()]


def calibration(scale: Any, offset: Any, bands: int) -> dict[str, Any]:
    """A Scene's `scale` and `offset` from numbers or lists: both None where they would change nothing."""
    scale = np.broadcast_to(np.asarray(1 if scale is None else scale, float), bands).copy()
    offset = np.broadcast_to(np.asarray(0 if offset is None else offset, float), bands).copy()
    if (scale == 1).all() and not offset.any():
        return {"scale": None, "offset": None}
    return {"scale": scale, "offset": offset}


def stored_nodata(value: float | None, dtype: np.dtype) -> float | None:
    """`value` as `dtype` holds it, so that -3.4e38 equals the file's float32; None if it cannot occur."""
    if value is None:
        return None
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        # Headers print the lowest float with too few digits, which can round it out of range.
        if abs(abs(value) / largest - 1) < 1e-5:
            return largest if value > 0 else -largest
        return None if np.isfinite(value) and abs(value) > largest else float(dtype.type(value))
    limits = np.iinfo(dtype)
    return float(value) if float(value).is_integer() and limits.min <= value <= limits.max else None
