"""Fuzzy c-means on the spectra."""

from hsitools import FitData, Stage
from hsitools.stages import Memberships, fuzzy_cmeans, kmeans
from hsitools_baselines import FcmOptions

SAMPLE = 32_768


def fit(data: FitData, options: FcmOptions) -> list[Stage]:
    x = data.sample(SAMPLE)
    centres = fuzzy_cmeans(x, kmeans(x, data.clusters), options.fuzzifier, iterations=options.iterations)
    return [Memberships(centres=centres, fuzzifier=options.fuzzifier)]
