"""k-means on the spectra."""

from hsitools import FitData, Stage
from hsitools.stages import Memberships, kmeans
from hsitools_baselines import KmeansOptions

SAMPLE = 65_536
FUZZIFIER = 2.0
"""Shapes --memberships and --confidence only: k-means has no fuzzifier of its own."""


def fit(data: FitData, options: KmeansOptions) -> list[Stage]:
    centres = kmeans(data.sample(SAMPLE), data.clusters, restarts=options.restarts)
    return [Memberships(centres=centres, fuzzifier=FUZZIFIER)]
