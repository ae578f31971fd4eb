"""The keyword arguments that every job shares: how to read scenes, and how to run."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any

from hsitools.errors import OptionError
from hsitools.identity import file_digest, fingerprint, identify
from hsitools.io.files.file import redact
from hsitools.io.scenes.block_cache import keeping_blocks
from hsitools.io.scenes.formula_mask import is_formula
from hsitools.io.scenes.open import open_scene
from hsitools.paths import expanded
from hsitools.scene import Scene

FOR_MODELS = ("resample", "level", "adapt", "keep_stripes")


@dataclass(frozen=True, eq=False)
class Inputs:
    bands: Any = None
    wavelengths: Any = None
    mask: Any = None
    nodata: float | None = None
    variable: str | None = None
    keep_fill: bool | None = None
    scale: float | None = None
    offset: float | None = None
    crs: Any = None
    band_centres: Any = None
    resample: bool | None = None
    """Not a way to open a scene, but whether a model may have it resampled to its own bands."""
    level: bool | None = None
    """Whether flight lines are levelled: None from their overlaps alone, True by their means as well."""
    adapt: bool | None = None
    """Whether a scene is brought to the statistics of a model's training scenes. It implies `resample`."""
    keep_stripes: bool | None = None
    """Whether clustering takes a scene with its sensor's stripes."""

    @classmethod
    def take(cls, given: dict[str, Any]) -> Inputs:
        """Remove the input options from `given`."""
        inputs = cls(**{field.name: given.pop(field.name, None) for field in fields(cls)})
        return replace(inputs, resample=True) if inputs.adapt else inputs

    @classmethod
    def take_for_reading(cls, given: dict[str, Any]) -> Inputs:
        """Likewise where there is no model. The options for one stay in `given`, to be refused."""
        return cls(
            **{
                field.name: given.pop(field.name, None)
                for field in fields(cls)
                if field.name not in FOR_MODELS
            }
        )

    @property
    def described(self) -> dict[str, str]:
        """The options that were given, as text that is safe to store."""
        files = ["band_centres", *([] if is_formula(self.mask) else ["mask"])]
        return {
            name: name_of(value) if name in files else str(value)
            for name, value in vars(self).items()
            if value is not None and (value is not False or name == "level")
        }

    @property
    def key(self) -> str:
        return fingerprint(self.described, content_key(self.mask))

    def open(self, source: Any) -> Scene:
        options = {name: value for name, value in vars(self).items() if name not in FOR_MODELS}
        return keeping_blocks(open_scene(source, **options))


def name_of(source: Any) -> str:
    """What to call labels or a mask, wherever the command is typed. It may name a layer: `a.gpkg:2024`."""
    if isinstance(source, list | tuple):
        return ", ".join(map(name_of, source))
    if isinstance(source, Real):
        return str(source)
    if isinstance(source, str | os.PathLike):
        return Path(redact(source)).name
    return "a GeoDataFrame" if hasattr(source, "to_wkb") else "an array"


def content_key(source: Any) -> str | None:
    """What models and maps record of labels or a mask. Of a path that is the named local file alone."""
    if isinstance(source, str | os.PathLike):
        path = expanded(os.fspath(source))
        return file_digest(path) if os.path.isfile(path) else None  # noqa: PTH113
    return identify(source, content=True)


def as_list(scenes: Any) -> list[Any]:
    """One scene or several, as a list. A DataArray can be iterated, but is one scene."""
    single = (
        isinstance(scenes, str | Scene)
        or hasattr(scenes, "shape")
        or hasattr(scenes, "dims")
        or not hasattr(scenes, "__iter__")
    )
    sources = [scenes] if single else list(scenes)
    if not sources:
        raise OptionError("No scene was given.")
    return sources
