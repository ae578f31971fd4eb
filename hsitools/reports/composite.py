"""Three bands of a scene as a colour picture: which they are, and how they are stretched."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

TRUE_COLOR_NM = (640, 550, 470)
VISIBLE_WITHIN_NM = 40
MULTISPECTRAL = 13
"""Sensors with up to this many bands nearly all begin with the visible ones."""
GAMMA = 0.75
SAMPLE = 50_000


@dataclass(frozen=True)
class Composite:
    """The indexes of the `bands` to show as red, green and blue; `natural` if the eye sees them so."""

    bands: list[int]
    title: str
    natural: bool = False

    @classmethod
    def choose(cls, wavelengths: np.ndarray | None, count: int) -> Composite:
        """True colour from `count` bands if they allow it, and otherwise three that are far apart."""
        spread = [count * sixths // 6 for sixths in (5, 3, 1)]
        if wavelengths is None and 3 <= count <= MULTISPECTRAL:
            return cls([2, 1, 0], "First three bands (no wavelengths are known)", True)
        if wavelengths is None:
            return cls(spread, "False colour (no wavelengths are known)")
        distances = np.abs(np.subtract.outer(TRUE_COLOR_NM, wavelengths))
        natural = bool(distances.min(axis=1).max() <= VISIBLE_WITHIN_NM)
        bands = distances.argmin(axis=1) if natural else np.argsort(wavelengths)[spread]
        centres = ", ".join(f"{wavelengths[band]:.0f}" for band in bands)
        return cls(bands.tolist(), f"{'True' if natural else 'False'} colour ({centres} nm)", natural)

    def stretch(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values (3) that become black and white, from a sample (..., 3) of these bands.

        In false colour each band has its own. That would turn grey ground magenta wherever plants raise the
        green and widen its range. So in true colour, green is amplified no less than red and blue, and no
        more is taken from it for haze.
        """
        pixels = sample.reshape(-1, 3)
        if not self.natural:
            low, high = np.transpose([span(band) for band in pixels.T])
            return low, high
        dark, bright = np.transpose([span(band, (0.5, 98)) for band in pixels.T])
        # The darkest ground is dark grey, so that it keeps some detail.
        low = np.maximum(dark - 0.08 * (bright - dark).max(), np.minimum(dark, 0))
        low[1] = min(low[1], max(low[0], low[2]))
        return low, low + np.maximum(bright - low, (bright - low)[1])

    def picture(self, image: np.ndarray, stretch: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        """These bands (y, x, 3) as RGBA bytes, clear at NaN. By default the stretch is the image's own."""
        low, high = np.array(stretch or self.stretch(image), np.float32)
        shown = np.nan_to_num((image - low) / np.where(high > low, high - low, 1)).clip(0, 1) ** GAMMA
        return np.dstack([255 * shown + 0.5, 255 * ~np.isnan(image).all(axis=2)]).astype(np.uint8)


def span(values: np.ndarray, percentiles: tuple[float, float] = (2, 98)) -> tuple[float, float]:
    """Two percentiles of the finite values, or their whole range where nearly all are equal."""
    known = values[np.isfinite(values)]
    if not known.size:
        return 0, 1
    low, high = np.percentile(known[:: known.size // SAMPLE | 1], percentiles).tolist()
    if low == high:
        low, high = float(known.min()), float(known.max())
    return low, high if high > low else low + 1e-3 * (abs(low) or 1)
