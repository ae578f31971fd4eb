"""FCN8s-SSAE: a frozen fully convolutional network for context, and a sparse autoencoder to classify."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hsitools import Method, hookimpl, option


@dataclass(frozen=True)
class Fcn8sSsaeOptions:
    weights: Path | None = option(
        None, "VGG-16 or PASCAL VOC FCN-8s weights. By default timm/vgg16.tv_in1k is downloaded once."
    )
    stride: Literal[8, 16, 32] = option(8, "FCN-8s, FCN-16s or FCN-32s: the finest layer that is used.")
    window: Literal[1, 3, 5, 7, 9, 11] = option(7, "k: the side of each pixel's neighbourhood of FCN maps.")
    sparsity: float = option(0.3, "ρ: the mean activation that pretraining aims at.", above=0, below=1)
    sparsity_weight: float = option(2.0, "β: the weight of the KL penalty in pretraining.", at_least=0)
    weight_decay: float = option(3e-3, "λ: the weight of the squared weights in pretraining.", at_least=0)
    pretraining_steps: int = option(
        60, "Steps for each layer's autoencoder; 0 skips pretraining.", at_least=0
    )
    steps: int = option(1200, "Steps of fine-tuning on the labels.", at_least=1)
    learning_rate: float = option(0.01, "Adam's largest step size.", above=0, at_most=1)
    map_noise: float = option(0.5, "Noise on the maps in fine-tuning: more leans on the spectra.", at_least=0)


@hookimpl
def hsitools_methods() -> list[Method]:
    summary = "Pretrained FCN-8s features and spectra into a stacked sparse autoencoder."
    return [Method("fcn8s-ssae", summary, "classify", "hsitools_fcn8s_ssae.training:fit", Fcn8sSsaeOptions)]
