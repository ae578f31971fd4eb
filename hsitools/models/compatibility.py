"""What a model knows of the spectra that it was fitted on, and so which scenes it can serve."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from hsitools.engine.spectra import to_spectra
from hsitools.errors import HsiError, OptionError
from hsitools.io.scenes.bad_bands import dead_bands
from hsitools.io.scenes.stripes import destriped
from hsitools.io.scenes.survey import Survey, survey
from hsitools.models.adaptation import LEAST_PIXELS, Reference
from hsitools.models.bands import Bands
from hsitools.models.levelling import Arrival
from hsitools.models.lines import levelled
from hsitools.scene import Scene
from hsitools.stages.pca import principal_axes

if TYPE_CHECKING:
    from hsitools.engine.engine import Engine
    from hsitools.io.scenes.inputs import Inputs
    from hsitools.models.model import Model

Rows = TypeVar("Rows", Tensor, np.ndarray)

PIXELS = 4096
"""How many pixels the statistics here are taken from."""

OTHER_UNITS = 30
"""No two landscapes differ in brightness by this factor, so beyond it the units differ."""


class Served(NamedTuple):
    """The `scene` as a model reads it, its index for each band, and its share `unlike` the training data."""

    scene: Scene
    bands: np.ndarray
    unlike: float


@dataclass(frozen=True, eq=False)
class Signature:
    """The bands, the typical peak value `level`, and a Gaussian outline of the training spectra.

    A pixel's strangeness is its squared Mahalanobis distance along the leading `axes`, plus its squared
    distance from their span in units of the last of `variances`. `limit` is the training pixels' 99.9th
    percentile of that.
    """

    bands: Bands
    level: float
    limit: float
    mean: Tensor
    axes: Tensor
    variances: Tensor

    @classmethod
    def of(cls, bands: Bands, spectra: Tensor) -> Signature:
        # In units of the level, and then in float64, since the squares of some scenes' values overflow.
        level = level_of(spectra)
        unit = level or 1
        x = (thinned(spectra).double() / unit).float()
        mean, axes, variances = principal_axes(x, 8)
        rest = (x.var(0, correction=0).sum() - variances.sum()).reshape(1)
        variances = torch.cat([variances, rest]).clamp_min(1e-5 * float(variances[0]) + 1e-30)
        outline = mean.double() * unit, axes.double(), variances.double() * unit**2
        limit = cls(bands, 0, 0, *outline).strangeness(thinned(spectra)).quantile(0.999)
        return cls(bands, level, float(limit), *outline)

    def strangeness(self, x: Tensor) -> Tensor:
        along = (x - self.mean) @ self.axes
        across = (x - self.mean - along @ self.axes.T).square().sum(1, keepdim=True)
        return (torch.cat([along.square(), across], 1) / self.variances).sum(1)

    def unlike(self, spectra: Tensor) -> float:
        """The share of `spectra` that are unlike the training data."""
        return float((self.strangeness(thinned(spectra)) > self.limit).float().mean())

    def in_other_units(self, spectra: Tensor) -> bool:
        """Whether `spectra` are too bright or dark for any landscape, or familiar only once ×10 or ÷10."""
        level = level_of(spectra)
        if max(level, self.level) > OTHER_UNITS * min(level, self.level):
            return True
        unlike, factor = self.unlike(spectra), 10 if level < self.level else 0.1
        return unlike > 0.5 and unlike > 0.5 + self.unlike(spectra * factor)

    def admit(self, scene: Scene, found: np.ndarray, seen: Survey) -> float:
        """The share of the surveyed pixels that are unlike the training data. `found` are the bands."""
        dead = np.isin(found + 1, list(dead_bands(scene, seen)))
        self.bands.refuse(scene, found, dead, "constant, or missing in much of the scene")
        x, _ = to_spectra(scene, found, thinned(seen.stored), torch.device("cpu"))
        if not len(x):
            raise HsiError(
                f"{scene.name} has no valid pixel in the model's bands. Check --nodata and --mask."
            )
        unlike, level = self.unlike(x), level_of(x)
        if self.in_other_units(x):
            raise HsiError(
                f"{scene.name} is on another value scale: its spectra peak near {level:.4g}, and the model's "
                f"near {self.level:.4g}. {self._to_one_scale(scene.source or scene, level)}"
            )
        log = logging.getLogger("hsitools")
        if (self.bands.wavelengths is None) != (scene.wavelengths is None):
            log.warning(
                f"Only one of {scene.name} and the model has wavelengths: bands are matched by number."
            )
        if unlike > 0.5:
            log.warning(f"{unlike:.0%} of {scene.name} is unlike what the model was fitted on.")
        return unlike

    def _to_one_scale(self, scene: Scene, level: float) -> str:
        """The side with the larger values is the one that lacks a scale, unless it states one."""
        factor = 10.0 ** -round(abs(math.log10((level or 1e-30) / (self.level or 1e-30))))
        if level < self.level:
            return f"If the model's scenes lack a scale, fit it again with --scale {factor:g}."
        if scene.scale is not None and (scene.scale != 1).any():
            return (
                "That is with the scene's own scale, so it is another quantity. Fit a model on such scenes."
            )
        return f"If this scene lacks a scale, apply the model to it with --scale {factor:g}."


def serve(engine: Engine, model: Model, scene: Scene, inputs: Inputs) -> Served:
    """A scene made ready for a model, or an error that says why it cannot be."""
    signature, known = model.signature, model.account["unlike"]
    view, bands = signature.bands.view(scene, bool(inputs.resample))
    if model.account.get("striped") and not inputs.keep_stripes:
        view = destriped(view, bands, engine.each)
    if inputs.adapt and not model.reference:
        raise OptionError(
            f"--adapt needs a model that learnt from labels and keeps spectra of its scenes, and this "
            f"{model.method} model keeps none. Fit it again if it is supervised, or leave out --adapt."
        )
    if inputs.adapt and model.reference and scene.identity not in known and scene not in model.fitted_on:
        view = _adapted(engine, model.reference, view, bands)
    elif levelling := model.levelling_for(inputs):
        line = levelling.find(scene)
        if scene in model.fitted_on:
            line = [one for one in levelling.lines if not one.identity][model.fitted_on.index(scene)]
        elif line is None:
            levelling, notes = levelling.joined([Arrival(scene, view, bands)], engine.each, keep_ties=False)
            view, line = replace(view, notes=(*view.notes, *notes)), levelling.lines[-1]
        view = levelled(view, bands, line.level)
    for note in view.notes[len(scene.notes) :]:
        logging.getLogger("hsitools").info(f"{scene.name}: {note}")
    if signature.bands.any_scene or scene.identity in known:
        return Served(view, bands, known.get(scene.identity, 0.0))
    return Served(view, bands, signature.admit(view, bands, survey(view, 2 * PIXELS, engine.each)))


def _adapted(engine: Engine, reference: Reference, scene: Scene, bands: np.ndarray) -> Scene:
    stored = thinned(survey(scene, each=engine.each).stored, 2 * PIXELS)
    x, _ = to_spectra(scene, bands, stored, torch.device("cpu"))
    if len(x) < LEAST_PIXELS:
        raise HsiError(
            f"{scene.name} has {len(x)} valid pixels, and adapting takes {LEAST_PIXELS}. Give a larger part "
            "of the scene, or leave out --adapt."
        )
    if (level := reference.adaptation(x)).changes:
        return levelled(scene, bands, level, "Adapted to the training scenes")
    return replace(scene, notes=(*scene.notes, "Not adapted, since it is like the training scenes already."))


def level_of(spectra: Tensor) -> float:
    """A bright pixel's peak value. Peaks differ far less between water and land than means do."""
    return float(thinned(spectra).abs().amax(1).quantile(0.9))


def thinned(pixels: Rows, about: int = PIXELS) -> Rows:
    """Every so many pixels. The step is odd, so as not to keep to a few columns of the survey's windows."""
    return pixels[:: len(pixels) // about | 1]
