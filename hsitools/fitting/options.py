"""The options that every fit has, whatever its method."""

from dataclasses import dataclass

from hsitools.contract.method import option

CLUSTERS = 16
MOST_CLUSTERS = 1024


@dataclass(frozen=True)
class FitOptions:
    label_field: str | None = option(
        None, "The field of --labels or --library that holds the class or the measured number."
    )
    material: tuple[str, ...] = option(
        (), "Use only this material of --library: a name, its first word, or a field's value. Repeatable."
    )
    min_cover: float | None = option(
        None,
        "The share of a pixel that its class must cover to train on it. "
        "By default 0.5, and only where the labels are finer than the pixels.",
        at_least=0,
        at_most=1,
    )
    spatial: bool = option(False, "Smooth the scene ahead of the method, as much as suits the scene.")
    spatial_radius: int | None = option(
        None,
        "The radius of that smoothing in pixels, 0 for none. Implies --spatial.",
        at_least=0,
        at_most=128,
    )
    validate: bool = option(True, "Measure a supervised method's accuracy on held-out labels.")
    extrapolate: bool = option(False, "Give a value even to pixels far outside the training spectra.")
    seed: int = option(0, "Seed of every random choice.", at_least=0, below=2**32)


@dataclass(frozen=True)
class ClusterCount:
    clusters: int = option(CLUSTERS, "How many clusters to find, or auto.", at_least=2, at_most=MOST_CLUSTERS)
