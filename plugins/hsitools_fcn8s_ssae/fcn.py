"""From spectra to FCN-8s's 21 maps: three principal components as an image, then the frozen network."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from hsitools import Stage
from hsitools.stages import Linear, principal_axes, without_spikes
from hsitools_fcn8s_ssae import vgg
from hsitools_fcn8s_ssae.weights import MAPS, Checkpoint

if TYPE_CHECKING:
    from hsitools import FitData

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
VOC_MEAN_BGR = (104.00698793, 116.66876762, 122.67891434)
PATCHES, PATCH_SIZE = 4, 320
"""The windows that the score layers are fitted on: 400 cells of fc7."""


class Image(Linear):
    """Red, green and blue from 0 to 1."""

    name = "fcn8s-ssae.image"
    cache = True

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return super().forward(x, valid).clamp_(0, 1)


class Fcn(Stage):
    """What the two networks share. `stride` says which skips are summed: 8 both, 16 pool4's, 32 neither.

    A cell of fc7 sees 186 pixels beyond its own 32, and upsampling reaches one cell further: 218 pixels,
    or 221 on the VOC network's shifted grid. The halo is the next multiple of the alignment.
    """

    halo = 224
    align = 32
    cache = True
    precision = "float16"
    memory = 200
    checkpoint: dict
    stride: int

    def frozen(self, device: torch.device) -> vgg.Weights:
        return Checkpoint(**self.checkpoint).tensors(device)


class ImageNetFcn(Fcn):
    """FCN-8s on ImageNet's VGG-16, with score layers of its own: `weight_N` and `bias_N` at stride N."""

    name = "fcn8s-ssae.imagenet-fcn"

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        fc7, pool4, pool3 = imagenet_features(x, valid, self.frozen(x.device))
        maps = self.score(fc7, 32)
        for stride, skip in ((16, pool4), (8, pool3)):
            maps = upsample(maps, 2, *skip.shape[2:])
            if stride >= self.stride:
                maps = maps + self.score(skip, stride)
        return upsample(maps, 8, *x.shape[:2])[0].permute(1, 2, 0)

    def score(self, x: Tensor, stride: int) -> Tensor:
        weight, bias = self.get_buffer(f"weight_{stride}"), self.get_buffer(f"bias_{stride}")
        return functional.conv2d(x, weight[:, :, None, None], bias)


class VocFcn(Fcn):
    """FCN-8s as it was trained on PASCAL VOC: conv1_1 pads by 100, and crops bring the layers into line."""

    name = "fcn8s-ssae.voc-fcn"
    memory = 320

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        weights = self.frozen(x.device)
        image = as_batch(255 * x.flip(-1) - x.new_tensor(VOC_MEAN_BGR), valid)
        fc7, pool4, pool3 = vgg.features(image, weights, margin=99, padding=0)
        maps = functional.conv2d(fc7, *vgg.layer(weights, "score_fr"))
        skips = ((16, "upscore2", "score_pool4", pool4, 5), (8, "upscore_pool4", "score_pool3", pool3, 9))
        for stride, upsampler, score, skip, offset in skips:
            maps = functional.conv_transpose2d(maps, weights[f"{upsampler}.weight"], stride=2)
            if stride >= self.stride:
                maps += functional.conv2d(crop(skip, offset, *maps.shape[2:]), *vgg.layer(weights, score))
        maps = functional.conv_transpose2d(maps, weights["upscore8.weight"], stride=8)
        return crop(maps, 31, *x.shape[:2])[0].permute(1, 2, 0)


def as_batch(centred: Tensor, valid: Tensor) -> Tensor:
    """(y, x, 3) as (1, 3, y, x), with nodata in the mean colour, like the padding."""
    return centred.mul_(valid[..., None])[None].permute(0, 3, 1, 2)


def crop(x: Tensor, offset: int, height: int, width: int) -> Tensor:
    return x[:, :, offset : offset + height, offset : offset + width]


def upsample(x: Tensor, factor: int, height: int, width: int) -> Tensor:
    return crop(functional.interpolate(x, scale_factor=factor, mode="bilinear"), 0, height, width)


def imagenet_features(x: Tensor, valid: Tensor, weights: vgg.Weights) -> tuple[Tensor, Tensor, Tensor]:
    centred = (x - x.new_tensor(IMAGENET_MEAN)).div_(x.new_tensor(IMAGENET_DEVIATION))
    # Colours are bounded, so the activations stay far inside float16's range. VOC's colours run to 255.
    with torch.autocast("cuda", torch.float16, enabled=x.is_cuda):
        return vgg.features(as_batch(centred, valid), weights, margin=0, padding=3)


def fit_image(spectra: Tensor) -> Image:
    """The first three principal components of `spectra` (n, bands), from their 1st to 99th percentiles."""
    mean, axes, variances = principal_axes(spectra, 3)
    low, high = ((spectra - mean) @ axes).quantile(spectra.new_tensor([0.01, 0.99]), 0)
    # A component that is constant, or mere rounding, stays black; so do those that too few bands lack.
    scale = torch.where(high - low > 1e-4 * variances[0].sqrt(), 1 / (high - low), 0)
    weight, bias = (axes * scale).T, -(mean @ axes + low) * scale
    missing = 3 - len(bias)
    return Image(weight=functional.pad(weight, [0, 0, 0, missing]), bias=functional.pad(bias, [0, missing]))


def fit_score_layer(cells: Tensor) -> tuple[Tensor, Tensor]:
    """Weight (21, d) and bias of the principal components of `cells` (n, d), with a mean variance of 1.

    By SVD, since fc7 has far more channels than cells. Components beyond the rank are zero.
    """
    cells = cells.cpu()
    mean = cells.mean(0)
    _, lengths, axes = torch.linalg.svd(cells - mean, full_matrices=False)
    kept = lengths[:MAPS] > 1e-5 * cells.norm()
    lengths, axes = lengths[:MAPS][kept], axes[:MAPS][kept]
    axes = axes * axes.gather(1, axes.abs().argmax(1, keepdim=True)).sign()
    deviation = (lengths.square().sum() / (MAPS * len(cells))).sqrt()
    weight = functional.pad(axes / deviation, [0, 0, 0, MAPS - len(axes)])
    return weight, -weight @ mean


def fit_maps(data: FitData, file: Path | None, stride: int) -> list[Stage]:
    """The two stages that make the 21 maps. No label is used."""
    checkpoint = Checkpoint.of(file) if file else Checkpoint()
    weights = checkpoint.tensors(data.device)
    image = fit_image(without_spikes(data.sample(20_000), 3))
    if checkpoint.voc:
        return [image, VocFcn(checkpoint=asdict(checkpoint), stride=stride)]
    patches = data.patches(PATCH_SIZE, PATCHES, after=[image])
    cells: dict[int, list[Tensor]] = {32: [], 16: [], 8: []}
    for index in data.steps(len(patches), "Fitting the FCN's score layers"):
        values, valid = patches[index].values, patches[index].valid
        for size, layer in zip(cells, imagenet_features(values, valid, weights), strict=True):
            covered = functional.max_pool2d(valid[None].float(), size, ceil_mode=True)[0] > 0
            cells[size].append(layer[0, :, covered].T)
    scores = {}
    for size, parts in cells.items():
        if size >= stride:
            scores[f"weight_{size}"], scores[f"bias_{size}"] = fit_score_layer(torch.cat(parts))
    return [image, ImageNetFcn(checkpoint=asdict(checkpoint), stride=stride, **scores).to(data.device)]
