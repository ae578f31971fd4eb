"""k-means on the spectra."""

from hsitools import FitData, Stage
from hsitools.stages import Memberships, kmeans
from hsitools_baselines import KmeansOptions

SAMPLE = 65_536


def fit(data: FitData, options: KmeansOptions) -> list[Stage]:
    centres = kmeans(data.sample(SAMPLE), data.clusters, restarts=options.restarts)
    return [Memberships(centres=centres, fuzzifier=2.0)]
