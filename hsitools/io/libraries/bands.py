"""A library on the bands of a scene, and in its units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hsitools.errors import HsiError
from hsitools.io.libraries.library import REFLECTANCE, Library
from hsitools.io.libraries.units import (
    DEEP,
    absorption,
    brightness,
    full_scale,
    is_water,
    level,
    shows_atmosphere,
    shows_lamp,
    shows_sun,
)
from hsitools.resampling import band_widths, resample, resampling_matrix
from hsitools.wording import counted, some

PIXELS = 5000
ALIKE = 0.15  # A spectrum this near a pixel, as a share of its own length, could be from that scene.
_SCALE_WORDS = {1: "reflectance from 0 to 1", 100: "percent", 10_000: "reflectance × 10,000"}


class Sample(NamedTuple):
    """`pixels` (n, band), scaled as the file declares, in the bands with these `numbers` from 1."""

    pixels: np.ndarray
    numbers: np.ndarray
    wavelengths: np.ndarray | None
    fwhm: np.ndarray | None


def on_bands(
    library: Library,
    wavelengths: ArrayLike | None,
    fwhm: ArrayLike | None,
    band_numbers: ArrayLike,
    band_count: int,
    sample: np.ndarray,
    whole: Sample | None = None,
    materials: Sequence[str] = (),
) -> Library:
    """The library resampled to some bands of a scene, and in its units. `notes` says what was done.

    A spectrum is NaN at bands that it does not cover, and one that covers none is left out.

    Args:
        library: As it was read.
        wavelengths: The centres of the bands in use, in nanometres, or None.
        fwhm: Their widths, or None.
        band_numbers: Their numbers in the scene, from 1.
        band_count: How many bands the scene has in all.
        sample: Pixels (m, band) in those bands, with the scale and offset that the file declares applied.
        whole: Pixels in all of the file's good bands, if those are more. They tell the scene's units, since
            a few bands can hide that it is radiance, or be dark enough to pass for another scale.
        materials: Those to keep, as `Library.only` takes them. All the spectra tell the library's units.
    """
    numbers = np.asarray(band_numbers, int)
    centres = None if wavelengths is None else np.asarray(wavelengths, float)
    widths = None if fwhm is None else np.asarray(fwhm, float)
    own, chosen = Sample(np.asarray(sample, float), numbers, centres, widths), library.only(materials)
    placed = _covering(_placed(chosen, own, band_count), chosen, centres)

    judged, evidence = placed, own
    if whole or materials:
        wide = _on_sample(library, whole or own, own, band_count)
        if (present := np.isfinite(wide.spectra).any(axis=1)).any():
            judged, evidence = wide.take(present), whole or own
    known = evidence.wavelengths
    native = library.wavelengths is None or known is None or _shares_bands(library.wavelengths, known)
    known = judged.wavelengths if known is None else known
    placed = _in_scene_units(placed, judged, evidence.pixels, known, native)
    return replace(placed, wavelengths=centres, fwhm=widths)


def _placed(library: Library, on: Sample, band_count: int) -> Library:
    if on.wavelengths is None or library.wavelengths is None:
        placed = _by_number(library, on.numbers, band_count, scene_has_wavelengths=on.wavelengths is not None)
    else:
        placed = _by_wavelength(library, library.wavelengths, on.wavelengths, on.fwhm, on.numbers)
    return replace(placed, band_numbers=on.numbers)


def _on_sample(library: Library, whole: Sample, own: Sample, band_count: int) -> Library:
    """On the bands of `whole`. A library that is matched by number may have just those of `own`."""
    by_number = whole.wavelengths is None or library.wavelengths is None
    if not by_number or library.spectra.shape[1] == band_count:
        return _placed(library, whole, band_count)
    placed, same = _placed(library, own, band_count), whole.numbers[:, None] == own.numbers

    def widened(values: np.ndarray) -> np.ndarray:
        return np.where(same.any(axis=1), values[..., same.argmax(axis=1)], np.nan)

    centres = None if placed.wavelengths is None else widened(placed.wavelengths)
    return replace(placed, spectra=widened(placed.spectra), wavelengths=centres, band_numbers=whole.numbers)


def _shares_bands(source: np.ndarray, centres: np.ndarray) -> bool:
    """Whether most of the fewer bands are among the others, and the library is not far finer."""
    shared = (abs(source[:, None] - centres).min(axis=0) <= 0.5).sum()
    inside = ((source >= centres.min() - 0.5) & (source <= centres.max() + 0.5)).sum()
    return bool(shared >= 0.9 * min(len(source), len(centres)) and inside <= 3 * len(centres))


def _by_wavelength(
    library: Library, source: np.ndarray, centres: np.ndarray, widths: np.ndarray | None, numbers: np.ndarray
) -> Library:
    if widths is None and len(numbers) > 1 and (steps := np.median(abs(np.diff(numbers)))) > 1:
        # Bands that are left out do not widen the rest.
        widths = band_widths(centres) / steps
    if numbers.max() <= len(source) and np.allclose(source[numbers - 1], centres, rtol=0, atol=0.01):
        finer = (
            widths is not None
            and library.fwhm is not None
            and (library.fwhm[numbers - 1] < 0.9 * widths).any()
        )
        if not finer:
            return replace(library, spectra=library.spectra[:, numbers - 1], wavelengths=centres, fwhm=None)
    spectra = resample(library.spectra, resampling_matrix(source, library.fwhm, centres, widths))
    return replace(library, spectra=spectra, wavelengths=centres, fwhm=None)


def _by_number(
    library: Library, numbers: np.ndarray, band_count: int, scene_has_wavelengths: bool
) -> Library:
    bands, own = library.spectra.shape[1], library.band_numbers
    lacking = library.name if scene_has_wavelengths else "The scene"
    if bands == band_count:
        columns = numbers - 1
    elif own is not None and own.max() <= band_count and not np.array_equal(own, np.arange(bands) + 1):
        place = {number: column for column, number in enumerate(own.tolist())}
        columns = np.array([place.get(number, -1) for number in numbers.tolist()])
    elif bands == len(numbers):
        columns = np.arange(bands)
    else:
        remedy = "Head its bands by wavelength" if scene_has_wavelengths else "Give them with --band-centres"
        raise HsiError(
            f"{lacking} has no wavelengths, and the {bands} bands of the library cannot be matched to "
            f"the scene's {band_count}. {remedy}."
        )
    return replace(
        library,
        spectra=np.where(columns >= 0, library.spectra[:, columns], np.nan),
        wavelengths=None if library.wavelengths is None else library.wavelengths[columns],
        fwhm=None,
    ).noting(f"{lacking} has no wavelengths, so the library's bands are matched to the scene's by number.")


def _covering(placed: Library, library: Library, centres: np.ndarray | None) -> Library:
    """Without the spectra that have none of the bands."""
    present = np.isfinite(placed.spectra)
    if not present.any():
        spans = ""
        if centres is not None and library.wavelengths is not None:
            own = library.wavelengths[np.isfinite(library.spectra).any(axis=0)]
            spans = f": it covers {_span(own)}, and the scene {_span(centres)}"
        raise HsiError(f"{library.name} has no band in the scene's range{spans}. Give a library that has.")
    if not (kept := present.any(axis=1)).all():
        names = some([name for name, has in zip(placed.names, kept, strict=True) if not has])
        placed = placed.take(kept).noting(f"Spectra with no band in the scene's range are left out: {names}.")
    if lacking := int((~present.any(axis=0)).sum()):
        placed = placed.noting(
            f"The library does not cover {lacking} of {counted(present.shape[1], 'band')}."
        )
    return placed


def _span(wavelengths: np.ndarray) -> str:
    return f"{wavelengths.min():.0f} to {wavelengths.max():.0f} nm" if len(wavelengths) else "nothing"


def _in_scene_units(
    library: Library, judged: Library, sample: np.ndarray, wavelengths: np.ndarray | None, native: bool
) -> Library:
    """`judged` is the library on the bands of `sample`.

    `native` says that it came on the scene's own bands, as spectra taken from the scene do.
    """
    sample = sample[brightness(sample) > 0]
    sample = sample[:: max(1, len(sample) // PIXELS)]
    if not len(sample):
        return library
    is_radiance = _require_one_quantity(judged, sample, wavelengths)
    own_level, scene_level = level(judged.spectra), level(sample)
    if library.units != REFLECTANCE and _from_scene(judged.spectra, sample):
        return library
    own = 1 if library.units == REFLECTANCE else full_scale(judged.spectra, wavelengths)
    scene = None if is_radiance else _scene_scale(sample, wavelengths)
    if own and scene and library.units in (REFLECTANCE, None):
        # Like spectra of like size are in one unit, though a boundary between two scales may part them.
        alike = is_water(judged.spectra, wavelengths) == is_water(sample, wavelengths)
        if own == scene or (library.units is None and alike and 1 / 3 < own_level / scene_level < 3):
            return library
        units = REFLECTANCE if scene == 1 else None
        return replace(library, spectra=library.spectra * (scene / own), units=units).noting(
            f"The library is taken to be in {_SCALE_WORDS[own]} (its bright values are {own_level:.4g}) and "
            f"the scene in {_SCALE_WORDS[scene]} ({scene_level:.4g}), so the library is "
            + (f"multiplied by {scene // own:,}." if scene > own else f"divided by {own // scene:,}.")
        )
    darkest = np.percentile(brightness(sample), 1)
    if (
        library.units != REFLECTANCE
        and (native or is_radiance)
        and darkest / 3 <= own_level <= 5 * scene_level
    ):
        return library.noting("The library is taken to be in the scene's own units.")
    raise HsiError(
        f"The bright values of {library.name} are {own_level:.4g} and the scene's {scene_level:.4g}, and no "
        "usual unit explains that.\nGive the --scale and --offset that put the scene in the library's units."
    )


def _require_one_quantity(library: Library, sample: np.ndarray, wavelengths: np.ndarray | None) -> bool:
    """Refuse reflectance beside radiance, either way round. Returns whether the scene is radiance."""
    own, scene = absorption(library.spectra, wavelengths), absorption(sample, wavelengths)
    both = np.isfinite(own + scene)
    remedy = "Use a reflectance product, or spectra taken from this scene with `hsitools spectra`."
    if shows_atmosphere(sample, wavelengths):
        smooth = both.any() and own[both].sum() < scene[both].sum() / 4
        if smooth or (library.units == REFLECTANCE and not shows_atmosphere(library.spectra, wavelengths)):
            raise HsiError(
                f"{library.name} is reflectance, but the scene is radiance or is not corrected for the "
                f"atmosphere: its spectra dip where oxygen and water vapour absorb.\n{remedy}"
            )
        return True
    for shows, light, cure in (
        (shows_sun, "sun", remedy),
        (shows_lamp, "lamp", "Make it reflectance with `hsitools convert --white --dark`."),
    ):
        if shows(sample, wavelengths):
            if not shows(library.spectra, wavelengths) and not _from_scene(library.spectra, sample):
                raise HsiError(
                    f"{library.name} is reflectance, but the scene is radiance or raw counts: its spectra "
                    f"follow the curve of the {light}.\n{cure}"
                )
            return True
    clear = np.isfinite(scene).any() and not (scene > DEEP / 2).any()
    measured = library.units not in (REFLECTANCE, None)
    deep = both.sum() > 1 and (own > DEEP)[both].all() and not _from_scene(library.spectra, sample)
    if clear and (measured or deep):
        raise HsiError(
            f"{library.name} is {library.units if measured else 'radiance'}, but the scene is "
            "reflectance. Give a library of reflectance, or spectra taken from this scene."
        )
    return False


def _scene_scale(sample: np.ndarray, wavelengths: np.ndarray | None) -> int | None:
    """What stands for a reflectance of 1 in the scene, if that is plain."""
    scale = full_scale(sample, wavelengths)
    if scale is None or np.nanmedian(sample) > 1.05 * scale:
        return None
    # Values up to 100 are more often 8-bit counts or radiance than percent, unless absorptions are absent.
    if scale == 100 and (np.isnan(absorption(sample, wavelengths)).all() or level(sample) > 100):
        return None
    return scale


def _from_scene(spectra: np.ndarray, sample: np.ndarray) -> bool:
    """Whether most of `spectra`, as they are, lie near some pixel."""
    spectra = spectra[:: max(1, len(spectra) // 200)]
    values, pixels = np.nan_to_num(spectra), np.nan_to_num(sample)
    squares = (values**2).sum(axis=1)
    distances = squares[:, None] - 2 * values @ pixels.T + np.isfinite(spectra) @ (pixels**2).T
    return bool((distances.min(axis=1) <= ALIKE**2 * squares).mean() > 0.5)
