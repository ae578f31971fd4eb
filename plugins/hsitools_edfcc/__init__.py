"""EDFCC: fuzzy c-means embedded in a deep autoencoder, the two trained together."""

from dataclasses import dataclass

from hsitools import Method, hookimpl, option


@dataclass(frozen=True)
class EdfccOptions:
    fuzzifier: float = option(
        1.2, "m: near 1 memberships are crisp; larger values share them out.", above=1, at_most=10
    )
    cluster_weight: float = option(0.1, "λ₁: the weight of the clustering loss.", at_least=0, at_most=1000)
    weight_decay: float = option(
        3e-3, "λ₂, for each pixel: the penalty on squared weights.", at_least=0, at_most=1
    )
    layers: str = option(
        "100,50,25", "The widths of the encoder's layers; the last is the code. Few bands halve the default."
    )
    components: int = option(
        16, "Noise-adjusted components that the network sees; 0 gives it the bands.", at_least=0
    )
    learning_rate: float = option(3e-3, "μ: the size of Adam's steps.", above=0, at_most=1)
    batch_size: int = option(256, "Pixels in each training step.", at_least=1, at_most=32_768)
    pretraining_steps: int = option(300, "Steps that train on reconstruction alone.", at_least=0)
    steps: int = option(300, "Steps that train the network and the clusters together.", at_least=1)


@hookimpl
def hsitools_methods() -> list[Method]:
    summary = "Embedded deep fuzzy c-means: an autoencoder and its clusters, trained together."
    return [Method("edfcc", summary, "cluster", "hsitools_edfcc.training:fit", EdfccOptions)]
