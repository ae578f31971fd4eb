"""What the user asked to have fitted: a method, its options, and what it is to learn from."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from hsitools.contract.method import Method, describe_options, take_options
from hsitools.contract.registry import registry
from hsitools.contract.task import TASKS, Teacher
from hsitools.errors import OptionError, flag
from hsitools.fitting.options import CLUSTERS, ClusterCount, FitOptions
from hsitools.identity import file_digest, fingerprint, identify, source_fingerprint
from hsitools.io.files.file import is_local, redact, with_remote_files
from hsitools.io.files.vector_files import split_layer
from hsitools.io.scenes.inputs import Inputs, content_key, name_of
from hsitools.paths import expanded
from hsitools.wording import some

if TYPE_CHECKING:
    from hsitools.io.libraries.library import Library
    from hsitools.scene import Scene

ALWAYS_KEYED = {"label_field", "spatial", "spatial_radius", "validate", "seed"}
"""Any other shared option is in a recipe's key only when it is set, so that adding one changes no key."""


@dataclass(frozen=True, eq=False)
class Recipe:
    method: Method
    options: Any
    shared: FitOptions
    clusters: int | Literal["auto"] | None
    labels: Any
    inputs: Inputs
    library: Library | None = None
    estimator: str | None = None

    @classmethod
    def take(cls, method: Any, given: dict[str, Any]) -> Recipe:
        """Remove the fit's options from `given`, and check them. `method` is as `fit` takes it."""
        estimator = None
        if isinstance(method, str):
            method = registry().method(method)
        elif not isinstance(method, Method):
            from hsitools.fitting.estimators import as_method, parameters

            method, estimator = as_method(method), parameters(method)
        options: Any
        options, shared = take_options(method.options, given), take_options(FitOptions, given)
        teachers = {name: value for name in get_args(Teacher) if (value := given.pop(name, None)) is not None}
        if TASKS[method.task].learns_from == ("clusters",):
            teachers.setdefault("clusters", CLUSTERS)
        _check_teachers(method, list(teachers), shared)
        if (clusters := teachers.get("clusters")) not in (None, "auto"):
            clusters = take_options(ClusterCount, {"clusters": clusters}).clusters
        inputs, library = Inputs.take(given), None
        if "library" in teachers:
            from hsitools.io.libraries.open import read_library

            library = read_library(teachers["library"])
            if TASKS[method.task].targets == "numbers" and shared.label_field is None:
                raise OptionError(
                    f"{method.name} learns a column of {library.name}. Name it with --label-field. "
                    f"The table's other columns are: {some(list(library.fields), 30) or 'none'}."
                )
        labels = expanded(teachers.get("labels"))
        return cls(method, options, shared, clusters, labels, inputs, library, estimator)

    @property
    def described(self) -> dict[str, Any]:
        """Every option, for a model and a map to record. A file counts by its name alone."""
        options = {"clusters": self.clusters, **asdict(self.shared), **asdict(self.options)}
        if not self.shared.material:
            del options["material"]
        options |= {name: redact(value) for name, value in options.items() if "://" in str(value)}
        options |= self.inputs.described | ({"library": Path(self.library.name).name} if self.library else {})
        options |= {"estimator": self.estimator} if self.estimator else {}
        return json.loads(json.dumps(options, default=lambda path: path.name))

    @property
    def files(self) -> list[str]:
        """The local files and folders that the labels and the method's options name."""
        named = [os.fspath(path) for path in self._named if is_local(os.fspath(path))]
        return [
            *(file for files in self._label_files for file in files),
            *named,
            *(self.library.files if self.library else ()),
        ]

    @property
    def _sources(self) -> list[Any]:
        if isinstance(self.labels, list | tuple):
            return list(self.labels)
        return [] if self.labels is None else [self.labels]

    @cached_property
    def _label_files(self) -> list[tuple[str, ...]]:
        """For each source of labels."""
        if not self._sources:
            return []
        from hsitools.io.labels.open import label_files

        field = self.shared.label_field
        return [
            label_files(one, field) if isinstance(one, str | os.PathLike) else () for one in self._sources
        ]

    @cached_property
    def _named(self) -> list[str | Path]:
        """The values of the method's options that are files, folders or URLs."""
        free = [option.name for option in describe_options(self.method.options) if not option.choices]
        given = (getattr(self.options, name) for name in free)
        values = [value for one in given for value in (one if isinstance(one, tuple) else [one])]
        return [value for value in values if isinstance(value, str | Path) and _names_something(value)]

    @cached_property
    def _read(self) -> list[Any] | None:
        """Keys for all that the labels and options name; None if any of it cannot be identified."""
        digests = {file: file_digest(file) for file in self.files if Path(file).is_file()}
        # Whatever is not wholly among those files.
        others = [
            identify(
                with_remote_files(split_layer(one)[0]) if isinstance(one, str | os.PathLike) else one,
                content=True,
            )
            for one, files in zip(self._sources, self._label_files, strict=True)
            if not files or not all(file in digests for file in files)
        ]
        others += [identify(with_remote_files(path), content=True) for path in self._named]
        if library := self.library:
            bands = [None if part is None else part.tolist() for part in (library.wavelengths, library.fwhm)]
            others.append(fingerprint(identify(library.spectra), library.names, library.fields, bands))
        if None in others:
            return None
        labels = [part for one in self._sources for part in (name_of(one), content_key(one))]
        files = sorted(digests[file] for file in self.files if file in digests)
        return [labels or None, files, *(key for key in others if key not in labels + files)]

    @cached_property
    def key(self) -> str:
        """Covers what the user chose, but not the scenes or the code: a campaign's folder outlives both.

        It matches no other if something that the user named cannot be identified.
        """
        if self._read is None:
            return uuid.uuid4().hex
        unset = {
            name for name, default in vars(FitOptions()).items() if getattr(self.shared, name) == default
        }
        options = {name: value for name, value in self.described.items() if name not in unset - ALWAYS_KEYED}
        return fingerprint(self.method.name, options, *self._read)

    def data_key(self, scenes: Sequence[Scene], device: object = "cpu") -> str | None:
        """Covers all but the options behind a label-free part of the fit; None if that is unknown.

        Each kind of `device` rounds and draws random numbers in its own way.
        """
        if not isinstance(self.method.fit, str):
            # A function may depend on anything that its notebook holds.
            return None
        self.method.load()
        sources = [source_fingerprint(module) for module in (__name__, self.method.fit.partition(":")[0])]
        parts = [*sources, identify(list(scenes)), str(device).partition(":")[0]]
        parts.append(str([scene.keep_noisy for scene in scenes]))
        return (
            None
            if None in parts
            else fingerprint(self.method.name, self.method.version, self.shared.seed, parts)
        )

    def repeatable(self, scenes: Sequence[Scene]) -> bool:
        """Whether a change to anything that the model depends on would be noticed."""
        return self._read is not None and self.data_key(scenes) is not None

    def fit_key(self, scenes: Sequence[Scene], device: object = "cpu") -> str:
        """The same for the same fit where that is `repeatable`, and otherwise never the same twice."""
        if not self.repeatable(scenes):
            return uuid.uuid4().hex
        # A style beside the labels gives the model's colours, but is no reason to refuse a campaign's.
        styles = [Path(files[0]).with_suffix(".qml") for files in self._label_files if files]
        return fingerprint(
            self.key, self.data_key(scenes, device), *map(file_digest, filter(Path.is_file, styles))
        )


def _check_teachers(method: Method, given: list[str], shared: FitOptions) -> None:
    """The method gets one of the things that its task learns from, and nothing that it would ignore."""
    task = TASKS[method.task]
    does, either = f"{method.name} {task.summary}", " or ".join(map(flag, task.learns_from))
    for name in given:
        if name not in task.learns_from:
            raise OptionError(f"{does}, and uses no {name}. Leave out {flag(name)}.")
    if task.learns_from and len(given) != 1:
        raise OptionError(f"{does}. Give {either}{', not both' if given else ''}.")
    if shared.label_field is not None and not {"labels", "library"} & set(given):
        raise OptionError(f"{does}, and has no labels here. Leave out --label-field.")
    if shared.material and "library" not in given:
        raise OptionError(f"{does}, and has no library here. Leave out --material.")
    if shared.min_cover is not None and (task.targets != "classes" or "labels" not in given):
        raise OptionError(f"{does}. Leave out --min-cover, which is for the classes of --labels.")
    if shared.extrapolate and task.targets != "numbers":
        raise OptionError(f"{does}. Leave out --extrapolate, which is for measured numbers.")
    if (shared.spatial or shared.spatial_radius) and (not task.spatial or "library" in given):
        raise OptionError(f"{does} pixel by pixel here. Leave out --spatial.")


def _names_something(value: str | Path) -> bool:
    if isinstance(value, str) and not value.strip("./\\"):
        return False
    return not is_local(str(value)) or os.path.exists(value)  # noqa: PTH110 (any text may be asked about)
