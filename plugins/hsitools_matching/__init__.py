"""Maps of named materials from a spectral library alone."""

from dataclasses import dataclass

from hsitools import Method, hookimpl, option

HSITOOLS_CONTRACT = 2


@dataclass(frozen=True)
class Options:
    max_angle: float = option(
        90.0, "Degrees. A pixel that is further from every spectrum is Unclassified.", above=0, at_most=180
    )
    continuum: bool = option(False, "Compare the shapes of the absorptions alone, however deep they are.")


@hookimpl
def hsitools_methods() -> list[Method]:
    summary = "Spectral angle mapper: the library's spectrum of the most similar shape."
    return [Method("sam", summary, "match", "hsitools_matching.sam:fit", Options)]
