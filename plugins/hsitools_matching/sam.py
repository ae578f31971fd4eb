"""The spectral angle mapper of Kruse and others (1993)."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from hsitools import Classes, FitData, Matcher, NumpyStage, Stage
from hsitools.stages import band_depths, comparable, shapes, usual_bands
from hsitools_matching import Options
from hsitools_matching.search import Search, prepare

SAMPLE = 4096


def fit(data: FitData, options: Options) -> tuple[list[Stage], Classes]:
    library = data.library()
    output = Classes.of_materials(library.class_names, measure=("angle", "degrees"))
    bands = usual_bands(whole := library.spectra.cpu().numpy())
    own, centres = whole[:, bands], None if data.wavelengths is None else data.wavelengths[bands]
    compared = shapes(own, centres, options.continuum)
    usable = comparable(own, library.names, data.note, compared if options.continuum else None)
    if options.max_angle < 0.5:
        data.note(f"--max-angle is in degrees. As radians it would be {math.degrees(options.max_angle):.3g}.")

    ahead: list[Stage] = []
    if not bands.all():
        data.note(f"Most spectra lack {(~bands).sum()} of the {len(bands)} bands, so those are not compared.")
        ahead.append(SomeBands(bands=np.flatnonzero(bands)))
    if options.continuum:
        if centres is None:
            data.note("The scene has no wavelengths, so the continuum takes its bands as evenly spaced.")
        ahead.append(BandDepths(centres=None if centres is None else centres.tolist()))

    spectra, classes = torch.from_numpy(compared[usable]), library.classes.cpu()[usable]
    # For the report: the mean of each class's spectra, where they were measured.
    measured, sums = torch.from_numpy(np.isfinite(own[usable])), torch.zeros(output.channels, own.shape[1])
    means = torch.full((output.channels, len(bands)), torch.nan)
    counts = sums.index_add(0, classes, 1.0 * measured)
    means[:, bands] = sums.index_add(0, classes, spectra * measured) / counts
    kept, search = prepare(spectra, data.sample(SAMPLE, ahead).cpu())
    rest = {"unclassified": output.unclassified, "limit": options.max_angle, "depths": options.continuum}
    return [*ahead, Angles(classes=classes[kept], references=means, **search, **rest)], output


class SomeBands(Stage):
    name = "matching.bands"
    bands: Tensor

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        return x.index_select(-1, self.bands)


class BandDepths(NumpyStage):
    name = "matching.depths"
    memory = 8192
    centres: list[float] | None

    def compute(self, x: np.ndarray, valid: np.ndarray, *_: np.ndarray) -> np.ndarray:
        return band_depths(x.reshape(-1, x.shape[-1]), self.centres).reshape(x.shape)


class Angles(Search, Matcher):
    """A class scores minus the smallest angle to any of its spectra, and `unclassified` minus the `limit`."""

    name = "matching.angles"
    classes: Tensor
    unclassified: int
    limit: float

    @property
    def unmatched(self) -> str:
        far = f"are over {self.limit:g}° from every spectrum, or " if self.limit != 90 else ""
        flat = "no absorption or " if self.depths else ""
        return f"they {far}have {flat}no value above zero in the bands used, as dark water may"

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        pixels = normalize(x.flatten(0, 1), dim=1)
        best = x.new_full((len(pixels), len(self.references)), -1.0)
        best[:, self.unclassified] = math.cos(math.radians(self.limit))
        for part, scores in zip(self.parts(pixels), self.parts(best), strict=True):
            scores.scatter_reduce_(1, self.classes.expand(len(part), -1), self.cosines(part), "amax")
        return -best.clamp(-1, 1).acos().rad2deg().unflatten(0, x.shape[:2])

    def probabilities(self, scores: Tensor, x: Tensor) -> Tensor:
        """Fuzzy memberships, in inverse proportion to the square of the angle."""
        return normalize(scores.square().clamp_min(1e-12).reciprocal(), p=1, dim=-1)

    def match(self, x: Tensor, measured: bool) -> Tensor:
        cosines, nearest = self.nearest(pixels := x.flatten(0, 1))
        if measured or self.limit != 90:
            # The arc cosine would round every angle under 0.02° to zero. The chord does not.
            seen = normalize(pixels, dim=1)
            chords = torch.linalg.vector_norm(self.spectra.index_select(0, nearest).sub_(seen), dim=1)
            angles = (2 * (chords / 2).clamp_max(1).asin()).rad2deg().where(cosines != 0, torch.nan)
        else:
            angles = torch.where(cosines > 0, 0.0, torch.nan)
        classes = self.classes[nearest].where(angles <= self.limit, self.unclassified)
        return torch.stack([classes.float(), angles][: 1 + measured], -1).unflatten(0, x.shape[:2])
