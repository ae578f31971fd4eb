"""The methods that papers compare against: k-means, fuzzy c-means and a support vector machine."""

from dataclasses import dataclass

from hsitools import Method, hookimpl, option


@dataclass(frozen=True)
class KmeansOptions:
    restarts: int = option(4, "Runs from different starts, of which the tightest is kept.", at_least=1)


@dataclass(frozen=True)
class FcmOptions:
    fuzzifier: float = option(2.0, "m: near 1 memberships are crisp; larger values share them out.", above=1)
    iterations: int = option(100, "The most updates of memberships and centres.", at_least=1)


@dataclass(frozen=True)
class SvmOptions:
    pass


@hookimpl
def hsitools_methods() -> list[Method]:
    return [
        Method(
            "kmeans", "k-means: the quickest map.", "cluster", "hsitools_baselines.kmeans:fit", KmeansOptions
        ),
        Method("fcm", "Fuzzy c-means.", "cluster", "hsitools_baselines.fcm:fit", FcmOptions),
        Method("svm", "Support vector machine.", "classify", "hsitools_baselines.svm:fit", SvmOptions),
    ]
