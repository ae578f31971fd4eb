"""Comparing spectra by their shape, where each may have missing bands."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from hsitools.errors import HsiError
from hsitools.wording import some

FEWEST_BANDS = 3
SHALLOWEST = 1e-5
"""A band depth below this is rounding."""


def spectral_angles(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The angles (n, m) in degrees between spectra (n, band) and (m, band), on the bands that both have.

    Missing values are NaN, and so is the angle to a spectrum that is zero in all the shared bands.
    """
    first, second = np.asarray(first, float), np.asarray(second, float)
    in_first, in_second = np.isfinite(first), np.isfinite(second)
    first, second = np.where(in_first, first, 0), np.where(in_second, second, 0)
    lengths = np.sqrt(first**2 @ in_second.T) * np.sqrt(in_first @ second.T**2)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.degrees(np.arccos((first @ second.T / lengths).clip(-1, 1)))


def usual_bands(spectra: np.ndarray) -> np.ndarray:
    """The bands that half of the spectra (n, band) have: those in which the others' gaps may be filled."""
    shares = np.isfinite(spectra).mean(axis=0)
    return shares >= min(0.5, shares.max())


def comparable(
    spectra: np.ndarray, names: Sequence[str], note: Callable[[str], object], depths: np.ndarray | None = None
) -> np.ndarray:
    """Which of a library's spectra (n, band) have an angle that means something. The rest are noted.

    A spectrum must have half as many bands as the fullest, or more of it would be guessed than is known.
    Where its band `depths` are what is compared, it must have an absorption.
    """
    counts = np.isfinite(spectra).sum(axis=1)
    positive = (spectra > 0).any(axis=1)
    if not positive.any():
        raise HsiError("No spectrum of the library has a value above zero in the scene's bands. Check it.")
    if (most := counts[positive].max()) < 2:
        raise HsiError("An angle needs two bands or more, and the library shares one with the scene.")
    least = min(max(FEWEST_BANDS, -(-most // 2)), most)
    if (dark := ~positive & (counts > 0)).any():
        note(f"Spectra with no value above zero are left out: {some(list(compress(names, dark)))}.")
    if (scraps := ~dark & (counts < least)).any():
        note(
            f"Spectra with fewer than {least} of the {spectra.shape[1]} bands are left out: "
            f"{some(list(compress(names, scraps)))}. To use them, choose their range with --wavelengths."
        )
    usable = positive & ~scraps
    if depths is not None and (flat := usable & ~depths.any(axis=1)).any():
        if not (usable := usable & ~flat).any():
            raise HsiError("The library has no absorption in these bands. Leave out --continuum.")
        note(f"Spectra with no absorption are left out: {some(list(compress(names, flat)))}.")
    return usable


def shapes(spectra: np.ndarray, wavelengths: ArrayLike | None, continuum: bool) -> np.ndarray:
    """What pixels are compared with: a library's spectra (n, band) or their band depths, with no gaps.

    An angle on fewer bands is smaller, since it cannot see what differs in the rest. So gaps are bridged by
    straight lines and ends are continued level, and every spectrum is judged on every band.
    """
    filled = band_depths(spectra, wavelengths) if continuum else spectra.copy()
    centres = np.arange(spectra.shape[1]) if wavelengths is None else np.asarray(wavelengths, float)
    order = np.argsort(centres, kind="stable")
    for row in np.flatnonzero((missing := np.isnan(filled)).any(axis=1) & ~missing.all(axis=1)):
        known = order[~missing[row, order]]
        filled[row, missing[row]] = np.interp(centres[missing[row]], centres[known], filled[row, known])
    return filled


def band_depths(spectra: ArrayLike, wavelengths: ArrayLike | None = None) -> np.ndarray:
    """1 less the spectra (n, band) without their continuum: 0 on the hull, and more in an absorption.

    Mixing with a featureless material scales the depths, and so hardly changes their angle to anything.
    A spectrum with no positive value has no absorption.
    """
    ratios = remove_continuum(spectra, wavelengths)
    depths = np.subtract(np.fmax.reduce(ratios, axis=1, keepdims=True), ratios, out=ratios)
    return np.multiply(depths, depths >= SHALLOWEST, out=depths)


def remove_continuum(spectra: ArrayLike, wavelengths: ArrayLike | None = None) -> np.ndarray:
    """Spectra (n, band), each divided by its upper convex hull: 1 on the hull, and less in an absorption.

    Missing values stay NaN and have no part in the hull. Negative values count as zero, and a spectrum with
    no positive value becomes all zeros. Wavelengths may be in any order. By default they are even.
    """
    spectra = np.asarray(spectra)
    count, bands = spectra.shape
    centres = np.arange(bands, dtype=float) if wavelengths is None else np.asarray(wavelengths, float)
    order = np.argsort(centres, kind="stable")
    values = np.maximum(spectra[:, order], 0)
    # All spectra lie along one axis, each in a unit of its own. Bands with one centre are moved a hair apart.
    along = 0.5 * (centres[order] - centres.min()) / (np.ptp(centres) or 1) + 1e-9 * np.arange(bands)
    x, y = (np.arange(count)[:, None] + along).ravel(), values.ravel()
    corners = _upper_hulls(along, values)
    hull = np.interp(x, x[corners], y[corners]).reshape(count, bands) if len(corners) else values
    ratios = np.where(np.isnan(values), np.nan, (values > 0).any(axis=1, keepdims=True))
    np.divide(values, hull, out=ratios, where=hull > 0)
    return ratios[:, np.argsort(order)].astype(np.result_type(spectra, np.float32))


def _upper_hulls(x: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The flat indexes of the corners of each row's hull, over the rising positions `x`."""
    # A corner is the highest value so far, seen from the left or from the right.
    from_left, from_right = np.fmax.accumulate(values, 1), np.fmax.accumulate(values[:, ::-1], 1)[:, ::-1]
    points = np.flatnonzero((values == from_left) | (values == from_right))
    rows, x, y = points // len(x), x[points % len(x)], values.ravel()[points].astype(float)
    corners = [points[:0]]
    # A point that is not above the chord between its neighbours is no corner. A row with none is finished.
    while len(points):
        across, up, same = np.diff(x), np.diff(y), rows[1:] == rows[:-1]
        sunken = np.zeros(len(points), bool)
        sunken[1:-1] = (up[:-1] * across[1:] <= up[1:] * across[:-1]) & same[:-1] & same[1:]
        changed = np.zeros(len(values), bool)
        changed[rows[sunken]] = True
        corners.append(points[~(unfinished := changed[rows])])
        kept = np.flatnonzero(unfinished & ~sunken)
        points, rows, x, y = points[kept], rows[kept], x[kept], y[kept]
    return np.sort(np.concatenate(corners))
