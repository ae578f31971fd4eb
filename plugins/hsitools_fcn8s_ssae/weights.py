"""The frozen network's weights: where they are, that they are the right ones, and loading them once."""

import hashlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from hsitools import HsiError

REPOSITORY = "timm/vgg16.tv_in1k"
REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
FILE = "model.safetensors"
SHA256 = "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8"
VARIABLE = "HSITOOLS_FCN_WEIGHTS"
"""The environment variable that says where a weights file is now."""

MAPS = 21
BLOCKS = [
    [f"conv{block}_{layer + 1}" for layer in range(depth)] for block, depth in enumerate((2, 2, 3, 3, 3), 1)
]
"""VGG-16's convolutions, by the names that FCN gives them. Each block ends in a pooling."""

_CONVOLUTIONS = [name for block in BLOCKS for name in block]
_WIDTHS = [3, 64, 64, 128, 128, 256, 256, 256, 512, 512, 512, 512, 512, 512]
_VGG = {name: (_WIDTHS[index + 1], _WIDTHS[index], 3, 3) for index, name in enumerate(_CONVOLUTIONS)}
_VGG |= {"fc6": (4096, 512, 7, 7), "fc7": (4096, 4096, 1, 1)}
_SCORES = {"score_fr": 4096, "score_pool4": 512, "score_pool3": 256}
_UPSAMPLERS = {"upscore2": 4, "upscore_pool4": 4, "upscore8": 16}
_TIMM_LAYERS = [f"features.{index}" for index in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)]
_FROM_TIMM = dict(zip([*_TIMM_LAYERS, "pre_logits.fc1", "pre_logits.fc2"], _VGG, strict=True))

_lock = threading.Lock()
_loaded: dict[tuple[str, bool, torch.device], dict[str, Tensor]] = {}


@dataclass(frozen=True)
class Checkpoint:
    """A weights file, as a model remembers it.

    Attributes:
        sha256: Of the whole file. No file with another is ever used.
        voc: Whether it is a whole FCN-8s, and not VGG-16 alone.
        path: Where it was when the model was fitted; None for the default.
    """

    sha256: str = SHA256
    voc: bool = False
    path: str | None = None

    @classmethod
    def of(cls, path: Path) -> "Checkpoint":
        sha256, place, home = _digest(path, file_state(path)), path.absolute(), Path.home()
        # Models get passed around, and need not carry the user's name.
        place = "~" / place.relative_to(home) if place.is_relative_to(home) else place
        return cls(sha256, "score_fr.weight" in _read(path), str(place))

    def tensors(self, device: torch.device) -> dict[str, Tensor]:
        """The weights on `device`, read on first use and then shared by every thread."""
        if device.type == "meta":
            return {key: torch.empty(shape, device=device) for key, shape in shapes(self.voc).items()}
        with _lock:
            if (key := (self.sha256, self.voc, device)) not in _loaded:
                _loaded[key] = _arrange(self._find(), self.voc, device)
            return _loaded[key]

    def _places(self) -> Iterator[Path]:
        yield from (Path(place).expanduser() for place in (os.environ.get(VARIABLE), self.path) if place)
        if self.sha256 == SHA256:
            yield _from_hub()

    def _find(self) -> Path:
        tried = []
        for place in self._places():
            if place.is_file() and _digest(place, file_state(place)) == self.sha256:
                return place
            tried.append(f"{place} {'has other contents' if place.is_file() else 'is missing'}")
        remedy = "Delete that copy, or set" if self.sha256 == SHA256 else "Set"
        raise HsiError(
            f"The FCN weights with SHA-256 {self.sha256[:12]}… were not found: {'; '.join(tried)}.\n"
            f"{remedy} {VARIABLE} to the path of the right file."
        )


def shapes(voc: bool) -> dict[str, tuple[int, ...]]:
    """The shape of every tensor that the network needs."""
    layers = _VGG | ({name: (MAPS, width, 1, 1) for name, width in _SCORES.items()} if voc else {})
    upsamplers = {f"{name}.weight": (MAPS, MAPS, size, size) for name, size in _UPSAMPLERS.items() if voc}
    weights = {f"{name}.weight": shape for name, shape in layers.items()}
    return {**weights, **{f"{name}.bias": shape[:1] for name, shape in layers.items()}, **upsamplers}


def file_state(path: Path) -> str:
    """Text that changes whenever the file does, and costs no reading."""
    if not path.is_file():
        raise HsiError(f"--weights {path} is not a file. Leave the option out to use {REPOSITORY}.")
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@cache
def _digest(path: Path, state: str) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise HsiError(f"Cannot read the weights {path}: {error.strerror}.") from error


def _from_hub() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(local := try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION), str):
        return Path(local)
    try:
        return Path(hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    except Exception as error:  # The hub passes on the errors of whichever transport it used.
        raise HsiError(
            f"The VGG-16 weights are not on disk, and their download failed ({type(error).__name__}).\n"
            f"Fetch https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE} (553 MB), put it anywhere, "
            f"and give its path in --weights or in the environment variable {VARIABLE}."
        ) from error


def _read(path: Path) -> dict[str, Tensor]:
    """The tensors of a safetensors or PyTorch file, under FCN's names."""
    with path.open("rb") as file:
        # By content, since the hub's own copies have no extension: eight bytes of length, then JSON.
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        stored = load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # A damaged pickle or archive can raise nearly anything.
        raise HsiError(
            f"{path} is not a whole safetensors file, nor a PyTorch file of plain tensors. Download it again."
        ) from error
    items = stored.items() if isinstance(stored, dict) else ()
    parts = [(str(key).rpartition("."), value) for key, value in items if isinstance(value, Tensor)]
    return {f"{_FROM_TIMM.get(layer, layer)}.{kind}": value for (layer, _, kind), value in parts}


def _arrange(path: Path, voc: bool, device: torch.device) -> dict[str, Tensor]:
    stored, tensors = _read(path), {}
    for key, shape in shapes(voc).items():
        if key not in stored or stored[key].shape != shape:
            raise HsiError(
                f"{path} has no {key} of shape {shape}. --weights takes the {FILE} of {REPOSITORY}, "
                "or pytorch-fcn's fcn8s_from_caffe.pth."
            )
        # fc6 and fc7 run as matrix products, straight from the mapped file.
        layout = torch.channels_last if shape[2:] == (3, 3) else torch.contiguous_format
        tensors[key] = stored[key].to(device, torch.float32).contiguous(memory_format=layout)
    return tensors
