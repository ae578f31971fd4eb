"""Building blocks that methods share. Everything named here is part of the plugin contract."""

from hsitools.matching import band_depths, comparable, remove_continuum, shapes, spectral_angles, usual_bands
from hsitools.stages.adam import Adam
from hsitools.stages.centres import distinct_cmeans, kmeans
from hsitools.stages.estimator import Affine
from hsitools.stages.extent import Extent
from hsitools.stages.fuzzy import (
    Memberships,
    distance_terms,
    fuzzy_cmeans,
    lifted,
    memberships,
    nearest_centre,
    power,
    squared_distances,
)
from hsitools.stages.gain import Gain
from hsitools.stages.linear import Linear, affine, product
from hsitools.stages.moments import eigenvectors, scene_moments, whitening
from hsitools.stages.neighbours import Components, Context, clustering_context, fit_context, neighbour_pairs
from hsitools.stages.network import Network, PatchNetwork
from hsitools.stages.pca import principal_axes
from hsitools.stages.signal import (
    band_noise,
    evened_components,
    noise_floor,
    signal_components,
    without_spikes,
)
from hsitools.stages.smoothing import Smoothing
from hsitools.stages.trees import Trees

__all__ = [
    "Adam",
    "Affine",
    "Components",
    "Context",
    "Extent",
    "Gain",
    "Linear",
    "Memberships",
    "Network",
    "PatchNetwork",
    "Smoothing",
    "Trees",
    "affine",
    "band_depths",
    "band_noise",
    "clustering_context",
    "comparable",
    "distance_terms",
    "distinct_cmeans",
    "eigenvectors",
    "evened_components",
    "fit_context",
    "fuzzy_cmeans",
    "kmeans",
    "lifted",
    "memberships",
    "nearest_centre",
    "neighbour_pairs",
    "noise_floor",
    "power",
    "principal_axes",
    "product",
    "remove_continuum",
    "scene_moments",
    "shapes",
    "signal_components",
    "spectral_angles",
    "squared_distances",
    "usual_bands",
    "whitening",
    "without_spikes",
]
