"""The unit that models are made of."""

from __future__ import annotations

import json
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from hsitools.errors import HsiError, OptionError

STAGES: dict[str, type[Stage]] = {}
"""Every stage class imported so far, by name. A model file can name these and nothing else."""


class Stage(torch.nn.Module):
    """One step from a tile to the next: `forward(x, valid)` maps (y, x, channel) to (y, x, channel).

    Build a stage from keyword arguments. Tensors and arrays among them become its weights, the rest its
    JSON configuration, and each an attribute. A model file rebuilds the stage by passing the same
    keywords again, so a subclass with its own `__init__` must accept what it hands on to this one.

    A stage never takes a statistic of the tile that it is given, and never writes to its input. One with
    no halo sees valid pixels only, in no particular arrangement. One with a halo sees zeros at nodata,
    pads at the tile's edge, and returns a tile of the same size, from which the core cuts the halo.

    The attributes below are set on the class or passed as keywords.

    Attributes:
        name: What model files call this class. Unique and stable: start it with the plugin's name.
        halo: Pixels of context needed on each side.
        align: Tile origins sit on multiples of this, counted from the scene's pixel (0, 0).
        cache: Whether the output is a feature layer to keep. Set it on a narrow stage ahead of a halo.
        precision: "float32" or "float16": what a cached output is rounded to, on every path.
        wants_spectra: Whether `forward` takes the method's input as a third argument, `spectra`.
        replaces_spectra: Whether later stages get this one's output as their `spectra`.
        any_order: Whether `forward` copes with inputs that are not contiguous, which saves copying them.
        memory: Working memory in bytes for each pixel, halo included, from which tiles and slices are sized.
    """

    name: ClassVar[str]
    halo: int = 0
    align: int = 1
    cache: bool = False
    precision: str = "float32"
    wants_spectra: bool = False
    replaces_spectra: bool = False
    any_order: bool = False
    memory: int = 1024

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
        other = STAGES.get(cls.name, cls)
        if (other.__module__, other.__qualname__) != (cls.__module__, cls.__qualname__):
            raise HsiError(f"The stage name {cls.name!r} is taken by {other}. Give {cls} its own.")
        STAGES[cls.name] = cls

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        self._config: dict[str, Any] = {}
        self._weight_names: list[str] = []
        for key, value in fields.items():
            if isinstance(value, np.ndarray):
                value = torch.from_numpy(value.copy())
            if isinstance(value, Tensor):
                weights = value.float() if value.is_floating_point() else value
                self.register_buffer(key, weights.detach().clone(memory_format=torch.contiguous_format))
                self._weight_names.append(key)
            else:
                # Through JSON now, so that a stage behaves the same before and after it is saved.
                try:
                    self._config[key] = json.loads(json.dumps(value, default=np.generic.item))
                except TypeError:
                    raise HsiError(
                        f"The keyword `{key}` of the stage {self.name} is neither one array nor plain JSON. "
                        "Pass each array by its own keyword. For a torch module, subclass "
                        "hsitools.stages.Network."
                    ) from None
                setattr(self, key, self._config[key])

    def config(self) -> dict[str, Any]:
        """The keywords, other than weights, that rebuild this stage."""
        return dict(self._config)

    def weight_names(self) -> list[str]:
        """The keywords that were tensors or arrays."""
        return list(self._weight_names)

    def probabilities(self, scores: Tensor, x: Tensor) -> Tensor:
        """For a model's last stage: each pixel's share in each class, from its output and its input."""
        return scores.softmax(-1)

    @property
    def spatial(self) -> bool:
        """Whether the stage cares where its pixels lie."""
        return self.halo > 0 or self.align > 1


class NumpyStage(Stage):
    """A stage in plain NumPy: write `compute` instead of `forward`. It always runs on the CPU."""

    def __getattr__(self, name: str) -> Any:
        value = super().__getattr__(name)
        return value.cpu().numpy() if isinstance(value, Tensor) else value

    def compute(self, x: np.ndarray, valid: np.ndarray, *spectra: np.ndarray) -> np.ndarray:
        """Map (y, x, channel) to (y, x, channel). The stage's weights read as NumPy arrays."""
        raise NotImplementedError

    def forward(self, *inputs: Tensor) -> Tensor:
        arrays = [tensor.cpu().numpy() for tensor in inputs]
        for array in arrays:
            array.flags.writeable = False
        result = self.compute(*arrays)
        return torch.from_numpy(np.array(result, np.float32)).to(inputs[0].device)


class Matcher(Stage):
    """A last stage that compares pixels with a library, and can name the best class without scoring them all.

    `forward` still gives every score, for memberships.

    Attributes:
        references: The library's spectrum (class, band) for each score, which the report draws. NaN for none.
        depths: Whether those are band depths, so that the report draws spectra without their continuum.
    """

    references: Tensor
    depths: bool = False

    @property
    def unmatched(self) -> str:
        """Why pixels are Unclassified, for the summary."""
        return "they match nothing in the library"

    def match(self, x: Tensor, measured: bool) -> Tensor:
        """The index (y, x, 1) of the best score, as a float. If `measured`, then also how close it is.

        That second channel is the model's confidence output, which `Classes.measure` names.
        """
        raise NotImplementedError


def patch_radius(size: int) -> int:
    """How far a patch of `size` × `size` pixels reaches from its centre."""
    if size < 1 or size % 2 == 0:
        raise OptionError(
            f"A patch has a pixel at its centre, so its size must be odd and positive, not {size}."
        )
    return size // 2
