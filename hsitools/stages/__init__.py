"""Building blocks that methods share. Everything named here is part of the plugin contract."""

from hsitools.stages.fuzzy import (
    Memberships,
    fuzzy_cmeans,
    memberships,
    nearest_centre,
    power,
    squared_distances,
)
from hsitools.stages.kmeans import distinct_cmeans, kmeans
from hsitools.stages.linear import Linear, affine
from hsitools.stages.pca import principal_axes
from hsitools.stages.signal import evened_components, noise_floor, signal_components, without_spikes

__all__ = [
    "Linear",
    "Memberships",
    "affine",
    "distinct_cmeans",
    "evened_components",
    "fuzzy_cmeans",
    "kmeans",
    "memberships",
    "nearest_centre",
    "noise_floor",
    "power",
    "principal_axes",
    "signal_components",
    "squared_distances",
    "without_spikes",
]
