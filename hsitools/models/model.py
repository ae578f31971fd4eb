"""A fitted model."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from hsitools import __version__
from hsitools.contract.registry import registry
from hsitools.contract.stage import STAGES, Stage
from hsitools.engine.chain import digest, put_together, take_apart
from hsitools.engine.engine import count_channels
from hsitools.errors import HsiError, OptionError
from hsitools.io.files.atomic import PathLike, check_output
from hsitools.io.labels.trained import trained_tag
from hsitools.legend import Legend
from hsitools.models.adaptation import Reference
from hsitools.models.bands import Bands
from hsitools.models.classes import Classes
from hsitools.models.compatibility import Signature
from hsitools.models.file import read_file, write_file
from hsitools.models.levelling import Levelling
from hsitools.models.values import Values
from hsitools.paths import expanded
from hsitools.stages.coverage import Coverage

if TYPE_CHECKING:
    from xarray import DataArray

    from hsitools.io.scenes.inputs import Inputs
    from hsitools.scene import Scene

_OUTLINE = ("mean", "axes", "variances")
_PLAIN = ("method", "version", "options", "key", "recipe", "account")


@dataclass(eq=False, repr=False)
class Model:
    """A chain of stages, with all that is needed to apply it to another scene.

    Attributes:
        method: The method's name.
        version: The method's version.
        options: Every option of the fit.
        stages: From spectra to a score for each class, or to values.
        signature: The bands and the value scale that the stages expect.
        output: What the last stage's channels are: `Classes` or `Values`.
        key: Identifies the fit: scenes, labels, options and code.
        recipe: Identifies the labels and options alone.
        account: How the fit went: `dropped_bands`, `notes`, `curves`, `labels`, `trained_on`, `validation`,
            and the share of `unlike` pixels in each training scene, by its identity.
        settings: The running options of the fit, which `predict` starts from. They are not saved.
        fitted_on: The training scenes that have no identity, in the process that fitted the model.
        levelling: The flight lines that it has met, with their gains. None if it levels no scene.
        reference: Spectra of the training scenes, to which a supervised model adapts others.
    """

    method: str
    version: str
    options: dict[str, Any]
    stages: list[Stage]
    signature: Signature
    output: Classes | Values
    key: str
    recipe: str
    account: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    fitted_on: Sequence[Scene] = ()
    levelling: Levelling | None = None
    reference: Reference | None = None

    @property
    def legend(self) -> Legend:
        """The classes, of a model that has them."""
        return self._classes.legend

    @property
    def _classes(self) -> Classes:
        if not isinstance(self.output, Classes):
            raise AttributeError(f"{self.method} gives values, not classes. See `output`.")
        return self.output

    def predict(
        self, scene: Any, *, probabilities: bool = False, classify_all: bool = False, **options: Any
    ) -> DataArray:
        """The scene's map as a lazy DataArray.

        Classes are (y, x), with 0 at nodata and the legend in `attrs`. Values are (band, y, x), with NaN at
        nodata and the bands' names as their coordinate.

        Args:
            scene: A cube, any DataArray with bands, or a path.
            probabilities: Give each class's probability instead, as values named after the classes.
            classify_all: Give every pixel a trained class, even one far outside the training labels.
            **options: Input and running options, as `hsitools.apply` takes them, such as `adapt=True`.
        """
        from hsitools.models.lazy import lazy_raster

        model = self.classifying_all() if classify_all else self
        return lazy_raster(model, scene, "memberships" if probabilities else "map", self.settings | options)

    def features(self, scene: Any, **options: Any) -> DataArray:
        """What the model makes of the spectra before it decides, as a lazy DataArray (band, y, x).

        That is the output of its last cached stage, else the input of its last stage. NaN at nodata.
        """
        features = self.up_to_features().predict(scene, **options).rename("features")
        return features.assign_coords(band=range(1, features.sizes["band"] + 1))

    def up_to_features(self) -> Model:
        """The model whose values are this one's features."""
        cached = [level for level, stage in enumerate(self.stages[:-1], 1) if stage.cache]
        stages = self.stages[: max(cached, default=len(self.stages) - 1)]
        count = count_channels(stages, len(self.signature.bands.numbers))
        return replace(self, stages=stages, output=Values([f"feature {n + 1}" for n in range(count)]))

    def classifying_all(self) -> Model:
        """The same model, but that it leaves no pixel Unclassified for lying outside its labels."""
        return replace(self, output=replace(self._classes, coverage=None)) if self._coverage else self

    def levelling_for(self, inputs: Inputs) -> Levelling | None:
        """How scenes are levelled under these options; None if they are not."""
        if inputs.level and self.levelling is None:
            raise OptionError(
                f"This {self.method} model keeps no flight lines to level with. Leave out --level."
            )
        if self.levelling is None or inputs.level is False:
            return None
        return replace(self.levelling, by_means=True) if inputs.level else self.levelling

    @property
    def _coverage(self) -> list[Stage]:
        return [self.output.coverage] if isinstance(self.output, Classes) and self.output.coverage else []

    @property
    def digest(self) -> str:
        """A key for all that decides this model's maps. Campaign folders hold it."""
        described, tensors = take_apart([*self.stages, *self._coverage])
        output = self.output
        meaning = (
            [output.order, output.legend.to_json()] if isinstance(output, Classes) else [output.to_json()]
        )
        return digest([described, *meaning, asdict(self.signature.bands)], tensors)

    def tags(self, scene: Scene, inputs: Inputs) -> dict[str, str]:
        """What a raster records of its making, from `scene` as it was read with `inputs`."""
        # The fit's choice of bands holds for any scene of its sensor. Its other input options do not.
        same_sensor = scene.bands == self.signature.bands.count and not inputs.resample
        chosen = {key: self.options[key] for key in ("bands", "wavelengths") if key in self.options}
        return {
            "HSITOOLS_VERSION": __version__,
            "HSITOOLS_METHOD": self.method,
            "HSITOOLS_METHOD_VERSION": self.version,
            "HSITOOLS_OPTIONS": json.dumps(self.options),
            "HSITOOLS_MODEL": self.key,
            "HSITOOLS_INPUT": scene.name,
            "HSITOOLS_INPUT_OPTIONS": json.dumps((chosen if same_sensor else {}) | inputs.described),
        } | trained_tag(self.account.get("trained_on", ()), self.was_fitted_on(scene))

    def was_fitted_on(self, scene: Scene) -> bool:
        return scene.identity in self.account["unlike"] or scene in self.fitted_on

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the model, whole or not at all. A file that exists is replaced only with `overwrite`."""
        check_output(path := expanded(path), overwrite)
        stages, tensors = take_apart([*self.stages, *self._coverage])
        tensors |= {f"signature.{name}": getattr(self.signature, name).contiguous() for name in _OUTLINE}
        description = {name: getattr(self, name) for name in _PLAIN} | {
            "hsitools": __version__,
            "stages": stages,
            "bands": asdict(self.signature.bands),
            "level": self.signature.level,
            "limit": self.signature.limit,
            **self.output.to_json(),
        }
        if self.levelling:
            description["levelling"], ties = self.levelling.take_apart()
            tensors |= ties
        if self.reference:
            tensors |= {f"reference.{name}": tensor for name, tensor in vars(self.reference).items()}
        write_file(path, description, tensors)

    def __repr__(self) -> str:
        bands = self.signature.bands
        span = (
            f", {min(bands.wavelengths):.0f} to {max(bands.wavelengths):.0f} nm" if bands.wavelengths else ""
        )
        return (
            f"<hsitools.Model {self.method}\n  {len(bands.numbers)} bands{span}\n  {self.output}\n"
            f"  {' → '.join(stage.name for stage in self.stages)}>"
        )


def load_model(path: PathLike) -> Model:
    """Read a model that `run` or `Model.save` wrote.

    Its method's plugin must be installed, or else the classes of its stages defined, as in a notebook.
    """
    stored, tensors = read_file(path := expanded(path))
    try:
        _define_stages(path, stored)
        stages = put_together(stored["stages"], tensors)
        coverage = stages.pop() if isinstance(stages[-1], Coverage) else None
        output: Classes | Values
        if "values" in stored:
            output = Values(**stored["values"])
        else:
            legend = Legend.from_json(stored["legend"])
            only_occurring, measure = stored.get("only_occurring", False), stored.get("measure")
            output = Classes(legend, stored["order"], only_occurring, coverage, measure=measure)
        outline = (tensors[f"signature.{name}"] for name in _OUTLINE)
        reference = {
            key.partition(".")[2]: one for key, one in tensors.items() if key.startswith("reference.")
        }
        return Model(
            stages=stages,
            signature=Signature(Bands.from_json(stored["bands"]), stored["level"], stored["limit"], *outline),
            output=output,
            reference=Reference(**reference) if reference else None,
            levelling=Levelling.put_together(stored["levelling"], tensors) if "levelling" in stored else None,
            **{name: stored[name] for name in _PLAIN},
        )
    except (KeyError, TypeError, RuntimeError) as error:
        raise HsiError(
            f"The model {path} does not suit the installed plugin ({error!r}). Fit it again."
        ) from error


def _define_stages(path: PathLike, stored: dict[str, Any]) -> None:
    """Importing the installed method defines its stages. The shared ones come with the core."""
    try:
        registry().method(stored["method"]).load()
    except HsiError as error:
        if any(stage["name"] not in STAGES for stage in stored["stages"]):
            raise HsiError(f"The model {path} needs the plugin for {stored['method']}. {error}") from error
