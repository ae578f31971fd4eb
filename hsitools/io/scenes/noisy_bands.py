"""Bands that hold values, but not of the ground: noise, and the edges of the atmosphere's absorptions.

Ground is alike in nearby pixels and in nearby bands. A band is judged against the scene's own usual band,
so neither units nor wavelengths are needed, and a scene that has no such likeness loses nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hsitools.io.scenes.bands import within
from hsitools.io.scenes.physical import filled_values
from hsitools.scene import Scene

NOISE, EDGE = "noise", "absorption edge"

LEAST_BANDS, LEAST_PIXELS = 16, 256
GLANCE, CLOSE_LOOK = 1024, 16_384
"""About so many pixels serve to judge all the bands, and so many the suspects."""
APART = 2
"""Pixels are compared at this distance, since resampling to a map's grid makes adjacent noise alike."""
STRUCTURED = 0.15
"""The correlation of such pixels in the median band, below which there is no ground to compare with."""
NO_SIGNAL, LITTLE_SIGNAL = 0.1, 0.4
"""Shares of a band's variance."""
SHOULDER = 5
"""Bands on each side of a spike."""
WATER_VAPOUR = ((1330, 1500), (1780, 2000))


class Faults(NamedTuple):
    """For each band: whether it is `blank` but for noise, has noise so `loud` as to drown others, or is an
    absorption's `edge`."""

    blank: np.ndarray
    loud: np.ndarray
    edge: np.ndarray


def find_faults(scene: Scene, bands: np.ndarray, places: np.ndarray, stored: np.ndarray) -> Faults:
    """The faults of these `bands`, from a survey's `places` and `stored` pixels."""
    none = np.zeros(len(bands), bool)
    if scene.keep_noisy or len(bands) < LEAST_BANDS or len(trios := _trios(places)) < LEAST_PIXELS:
        return Faults(none, none, none)
    x = filled_values(scene, bands, stored, trios[:: len(trios) // GLANCE | 1])
    low, bright, high = np.sort(x[:, 0], axis=0)[[len(x) // 100, len(x) * 3 // 4, -1 - len(x) // 100]]
    x = x.clip(low, high)
    if (usual := np.median(nearby := _nearby(x))) < STRUCTURED:
        return Faults(none, none, none)
    # Stripes cancel in the difference of two pixels along them, and the ground under them shows.
    x, steps = x[:, 0], x[:, 1:] - x[:, :1]
    z = _standard(x)
    vapour = None if scene.wavelengths is None else within(scene.wavelengths[bands], WATER_VAPOUR)
    # Where the air lets no light through, two bands that agree only share their noise.
    clear = ~none if vapour is None else ~vapour
    adjacent, spread, level = _adjacent(z), x.std(axis=0), np.abs(x.mean(axis=0))
    signal = np.maximum(nearby / usual, adjacent * clear)
    sound = signal >= LITTLE_SIGNAL
    noise = np.median((spread * np.sqrt(np.abs(1 - adjacent)))[sound])
    # A band in which all the ground merely looks the same has the usual noise, and the usual level.
    odd = (spread > 3 * noise) | (level + spread < np.median(level[sound]) / 10)
    if (suspect := odd & ~sound & ~_dips(x, sound, noise) & ~_lone(scene, bands)).any():
        # With the extremes too, which may be a rare material's.
        many = filled_values(scene, bands[suspect], stored, trios[:: len(trios) // CLOSE_LOOK | 1])
        signal[suspect] = np.maximum.reduce(
            [
                *(_explained(one, suspect, sound) for one in (x, steps[:, 0], steps[:, 1])),
                np.maximum(_nearby(many), _nearby(many.clip(low[suspect], high[suspect]))) / usual,
                np.maximum(_adjacent(_standard(many[:, 0])), adjacent[suspect]) * clear[suspect],
            ]
        )
    blank = suspect & (signal < NO_SIGNAL)
    loud = suspect & (signal < LITTLE_SIGNAL) & (spread > np.quantile(spread[sound], 0.75))
    kept, edge = ~(blank | loud), none.copy()
    if kept.sum() >= LEAST_BANDS:
        # Without wavelengths, a band of another quantity is told by its owing nothing to those beside it.
        may_be = adjacent > LITTLE_SIGNAL if vapour is None else vapour
        edge[kept] = may_be[kept] & _spikes(z[:, kept], bright[kept])
    return Faults(blank, loud, edge)


def fault_names(found: Sequence[Faults]) -> dict[int, str]:
    """The reason to drop each band, by its index, for scenes that share their bands.

    What spoils one scene spoils a fit on all. A band that is blank over the sea may still show the land.
    """
    blank, loud, edge = np.array(found).transpose(1, 0, 2)
    names = np.select([blank.all(axis=0) | loud.any(axis=0), edge.any(axis=0)], [NOISE, EDGE], "")
    return {at: name for at, name in enumerate(names.tolist()) if name}


def _dips(x: np.ndarray, sound: np.ndarray, noise: float) -> np.ndarray:
    """Lone bands that reach the line between their neighbours and never pass it: narrow absorptions."""
    dips = ~sound & np.pad(sound[:-2] & sound[2:], 1)
    at = np.flatnonzero(dips)
    dips[at] = np.abs(np.quantile(x[:, at] - (x[:, at - 1] + x[:, at + 1]) / 2, 0.99, axis=0)) < 4 * noise
    return dips


def _lone(scene: Scene, bands: np.ndarray) -> np.ndarray:
    """Bands far from all the file's others, as a thermal one is. Those say nothing of what it should show."""
    if scene.wavelengths is None:
        return np.zeros(len(bands), bool)
    centres, place = np.unique(scene.wavelengths, return_inverse=True)
    steps = np.diff(centres, prepend=-np.inf, append=np.inf)
    return (np.minimum(steps[1:], steps[:-1]) > 10 * np.median(steps))[place[bands]]


def _spikes(z: np.ndarray, bright: np.ndarray) -> np.ndarray:
    """Beside bands that were left out as absorbed, correction for the atmosphere divides by almost nothing.

    Such a band is brighter than a smooth spectrum on both sides and follows neither, and the sides are less
    alike than bands so far apart usually are. A feature of the ground lacks one of these.
    """
    inner, before, after = slice(SHOULDER, -SHOULDER), z[:, : -2 * SHOULDER], z[:, 2 * SHOULDER :]
    sides = np.median(sliding_window_view(bright, SHOULDER), axis=1)
    shoulder = np.maximum(sides[: -SHOULDER - 1], sides[SHOULDER + 1 :])
    follows = np.maximum(_shared(z[:, inner], before), _shared(z[:, inner], after))
    unlike = 1 - _shared(before, after)
    least = np.maximum(shoulder / 4, 10 * np.median(np.abs(np.diff(bright))))
    spike = (shoulder > 0) & (bright[inner] - shoulder > least) & (follows < 0.8)
    return np.pad(spike & (unlike > max(5 * np.median(unlike), 0.05)), SHOULDER)


def _trios(places: np.ndarray) -> np.ndarray:
    """Indexes (n, 3) of each pixel that has another `APART` to its right and one below, and of those."""
    keys = places @ [1 << 32, 1]
    order = np.argsort(keys, kind="stable")
    wanted = keys[order] + np.array([[0], [APART], [APART << 32]])
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return found.T[(keys[found] == wanted).all(axis=0)]


def _standard(x: np.ndarray) -> np.ndarray:
    """Columns with a mean of 0 and a length of 1, whose products are correlations."""
    x = x - x.mean(axis=0)
    return x / (np.sqrt(np.einsum("n...,n...->...", x, x)) + 1e-300)


def _nearby(x: np.ndarray) -> np.ndarray:
    """Each band's correlation between pixels: the lesser of both directions, since noise may be striped."""
    z = _standard(x)
    return np.einsum("nb,ndb->db", z[:, 0], z[:, 1:]).min(axis=0)


def _shared(z: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("nb,nb->b", z, other) ** 2


def _explained(x: np.ndarray, bands: np.ndarray, by: np.ndarray) -> np.ndarray:
    """The share of the variance of each of `bands` that the best one of some others explains."""
    return np.square(_standard(x[:, bands]).T @ _standard(x[:, by])).max(axis=1)


def _adjacent(z: np.ndarray) -> np.ndarray:
    """The share of each band's variance that the band before or after it explains."""
    shared = np.pad(_shared(z[:, 1:], z[:, :-1]), 1)
    return np.maximum(shared[1:], shared[:-1])
