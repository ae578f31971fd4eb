"""FCMMS: fuzzy c-multiple-means in a learned subspace."""

from dataclasses import dataclass

from hsitools import Method, hookimpl, option


@dataclass(frozen=True)
class FcmmsOptions:
    subclasses: int | None = option(
        None, "q: subclass means, at least k. By default 128, or 4k if more.", at_least=1, at_most=4096
    )
    neighbours: int | None = option(
        None,
        "t: the nearest subclasses that share a pixel, at most q. By default 5.",
        at_least=1,
        at_most=256,
    )
    dimensions: int | None = option(
        None, "e: the subspace's dimensions, at most the bands. By default about 1.5√k.", at_least=1
    )
    fuzzifier: float = option(
        1.2, "r: near 1 memberships are crisp; larger values share them out.", above=1, at_most=10
    )
    class_weight: float = option(
        0.1, "λ, for each pixel of a subclass: how hard classes pull on its mean.", at_least=0, at_most=1000
    )
    ridge: float = option(0.3, "How much the projection shuns noisy directions.", at_least=0, at_most=1000)
    iterations: int = option(20, "The most rounds of the five updates.", at_least=1)


@hookimpl
def hsitools_methods() -> list[Method]:
    summary = "Fuzzy c-multiple-means: clusters made of many subclasses, in a learned subspace."
    return [Method("fcmms", summary, "cluster", "hsitools_fcmms.training:fit", FcmmsOptions)]
