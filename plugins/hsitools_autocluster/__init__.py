"""Clustering with spatial context and nothing to tune."""

from dataclasses import dataclass

from hsitools import Method, hookimpl, option


@dataclass(frozen=True)
class AutoclusterOptions:
    radius: int | None = option(
        None,
        "The radius of smoothing in pixels, 0 for none. By default from the scene.",
        at_least=0,
        at_most=128,
    )


@hookimpl
def hsitools_methods() -> list[Method]:
    summary = "Clustering that picks its own normalisation and smoothing: start here without labels."
    fit = "hsitools_autocluster.training:fit"
    return [Method("autocluster", summary, "cluster", fit, AutoclusterOptions, smooths=True, version="3")]
