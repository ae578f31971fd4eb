"""What stored values mean by themselves: missing, a code for fill, or a measurement."""

import numpy as np

from hsitools.scene import Scene

MANY_BANDS = 10
"""From this many bands on, a pixel with one value in all of them is fill, not a grey spectrum."""

HUGE = 1e30
"""Floats beyond this are fill values (-3.4e38 and its roundings), whatever the file declares."""

CODES = (-9999, -9999.9, -9999.99, -32767, -32768, -99999, -999999, 1 - 2**31, -(2**31))
"""Customary fill values that no measurement gives twice in one pixel."""

WEAK_CODES = (-999, -999.9, -999.99, -0.9999)
"""Customary fill values that a measurement may give, though not in every band."""


def missing_values(scene: Scene, stored: np.ndarray) -> np.ndarray | None:
    """True for each value (n, band) that is nodata, a code, NaN or infinite; None if there is none.

    A zero is never missing by itself, since products that call it nodata also clip dark ground to it.
    """
    nodata, floating = scene.nodata or None, stored.dtype.kind == "f"
    if not stored.size or (nodata is None and not floating and not _has_codes(scene)):
        return None
    low = float(stored.min())
    high = float(stored.max()) if floating or (nodata or low) > low else np.inf
    found = []
    with np.errstate(over="ignore"):
        if floating and not -HUGE < low <= high < HUGE:
            found.append(~np.isfinite(stored) if stored.itemsize < 4 else ~(np.abs(stored) < HUGE))
        # A header's 0.1 is the file's float32(0.1).
        code = float(stored.dtype.type(nodata)) if floating and nodata is not None else nodata
    if code is not None and abs(code) < HUGE and not (code < low or code > high):
        found.append(stored == (int(code) if code == int(code) and not floating else code))
    if _has_codes(scene) and not low > CODES[0] and not low == code == CODES[0]:
        found += _coded(scene, stored, found)
    missing = np.logical_or.reduce(found) if len(found) > 1 else next(iter(found), None)
    return missing if missing is not None and missing.any() else None


def lone_codes(scene: Scene, stored: np.ndarray) -> np.ndarray | None:
    """Where values are codes, for a few bands that cannot show whether a pixel has a second."""
    if not (_has_codes(scene) and stored.size and np.fmin.reduce(stored, axis=None) <= CODES[0]):
        return None
    return is_among(stored, CODES)


def _has_codes(scene: Scene) -> bool:
    return not scene.keep_fill and scene.dtype.kind != "u" and scene.dtype.itemsize > 1


def _coded(scene: Scene, stored: np.ndarray, declared: list[np.ndarray]) -> list[np.ndarray]:
    """Where pixels have undeclared codes in two bands or more, if any has."""
    coded = stored <= CODES[0]
    for known in declared:
        coded &= ~known
    if not coded.any():
        return []
    coded[coded] = is_among(stored[coded], CODES)
    coded[np.count_nonzero(coded, axis=1) < 2] = False
    scene.fill.met |= bool(coded.any())
    return [coded]


def is_among(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    """Compared as float32, through which a file's values may have passed."""
    with np.errstate(over="ignore"):
        return np.isin(values.astype(np.float32), np.array(codes, np.float32))


def is_declared(scene: Scene, values: np.ndarray) -> np.ndarray:
    """True for each value that the file itself calls nodata, or that is no usable number."""
    with np.errstate(over="ignore"):
        declared = ~(np.abs(values.astype(float)) < HUGE)
        return declared if scene.nodata is None else declared | (values == scene.dtype.type(scene.nodata))


def is_fill_value(scene: Scene, values: np.ndarray, bands: np.ndarray | int) -> np.ndarray:
    """Whether each value is fill wherever a pixel has it in all of so many `bands`.

    The top of an integer type may be saturation, and 0 in a picture of bytes may be shadow. Those are fill
    only where they make a border.
    """
    fill = (bands >= MANY_BANDS) & ~is_saturated(values)
    if scene.dtype.itemsize > 1:
        fill |= (values == 0) | is_among(values, CODES + WEAK_CODES)
    return fill


def is_saturated(values: np.ndarray) -> np.ndarray:
    return np.zeros(values.shape, bool) if values.dtype.kind == "f" else values == np.iinfo(values.dtype).max


def same(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether values of one type have the same bits, so that NaN equals NaN."""
    return one.view(f"u{one.itemsize}") == other.view(f"u{one.itemsize}")


def is_flat(pixels: np.ndarray) -> np.ndarray:
    """Which pixels (n, band) have one value in every band."""
    # Two bands clear nearly every real pixel, and a third the rest, so few whole spectra are compared.
    first = pixels[:, 0].copy()
    flat = same(pixels[:, -1], first)
    if not (floating := pixels.dtype.kind == "f") and not flat.any():
        return flat
    # A mask that was applied by multiplying leaves zeros of either sign.
    zero = first == 0 if floating else np.zeros(len(first), bool)
    if len(suspects := np.flatnonzero(flat & ~zero)):
        flat[suspects] = same(pixels[suspects, pixels.shape[1] // 2], first[suspects])
    if len(suspects := np.flatnonzero(flat & ~zero)):
        flat[suspects] = same(take(pixels, suspects, axis=0), first[suspects, None]).all(axis=1)
    if len(suspects := np.flatnonzero(zero)):
        flat[suspects] = ~take(pixels, suspects, axis=0).any(axis=1)
    return flat


def has_spectrum(pixels: np.ndarray, spectrum: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Which pixels (n, band) equal `spectrum` in all of `bands`."""
    telling = bands[np.abs(spectrum[bands].astype(float)).argmax()]
    equal = same(pixels[:, telling], spectrum[[telling]])
    if equal.any():
        suspects = take(take(pixels, np.flatnonzero(equal), axis=0), bands, axis=1)
        equal[equal] = same(suspects, spectrum[bands]).all(axis=1)
    return equal


def unflagged_bands(scene: Scene) -> np.ndarray:
    """Indexes of the bands that the file does not flag, whether the user selected them or not."""
    return np.arange(scene.bands) if scene.flagged is None else np.flatnonzero(scene.flagged == 0)


def take(array: np.ndarray, indexes: np.ndarray, axis: int) -> np.ndarray:
    """`np.take` on two dimensions, by whole runs: several times faster, and it keeps the memory order."""
    if len(indexes) == array.shape[axis] and (indexes[1:] > indexes[:-1]).all():
        return array
    starts = np.flatnonzero(np.diff(indexes, prepend=-2) != 1)
    if not 0 < len(starts) <= 64:
        return array.take(indexes, axis)
    runs = map(slice, indexes[starts], indexes[np.append(starts[1:], len(indexes)) - 1] + 1)
    parts = [array[:, run] if axis else array[run] for run in runs]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)
