"""Fuzzy c-means on the spectra."""

from hsitools import FitData, Stage
from hsitools.stages import Memberships, distinct_cmeans, fuzzy_cmeans, kmeans, principal_axes
from hsitools_baselines import FcmOptions

SAMPLE = 32_768
AXES = 16
"""The iterations run on this many principal axes, at a fraction of the cost, and three more on all bands."""


def fit(data: FitData, options: FcmOptions) -> list[Stage]:
    x = data.sample(SAMPLE)
    mean, axes, _ = principal_axes(x[:4096], AXES)
    components = (x - mean) @ axes
    start = kmeans(components, data.clusters, restarts=2, iterations=10)
    centres = fuzzy_cmeans(
        components, start, options.fuzzifier, iterations=options.iterations, tolerance=options.tolerance
    )
    centres, fuzzifier = distinct_cmeans(x, centres @ axes.T + mean, options.fuzzifier, iterations=3)
    return [Memberships(centres=centres, fuzzifier=fuzzifier)]
