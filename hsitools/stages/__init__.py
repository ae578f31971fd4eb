"""Building blocks that methods share. Everything named here is part of the plugin contract."""

from hsitools.stages.fuzzy import Memberships, fuzzy_cmeans, memberships, squared_distances, weighted_means
from hsitools.stages.kmeans import kmeans
from hsitools.stages.linear import Linear
from hsitools.stages.pca import principal_axes

__all__ = [
    "Linear",
    "Memberships",
    "fuzzy_cmeans",
    "kmeans",
    "memberships",
    "principal_axes",
    "squared_distances",
    "weighted_means",
]
