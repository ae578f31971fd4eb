"""Where stages run, and how pixels get there."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from hsitools.errors import HsiError, OptionError
from hsitools.io.files.buffers import LARGE, buffers_from

_idle_streams: dict[torch.device, list[torch.cuda.Stream]] = {}
_mps = threading.RLock()


def find_device(name: str) -> torch.device:
    """The device called `name`. Asking for one that is not there is an error, never a silent fallback."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index.isdigit() or name == kind):
        raise OptionError(f"--device must be auto, cpu, cuda, cuda:N or mps, not {name!r}.")
    if kind != "cpu" and int(index or 0) >= getattr(torch, kind).device_count():
        raise HsiError(f"--device {name} is not available to PyTorch {torch.__version__}. Use --device cpu.")
    if kind == "cuda":
        # By default cuDNN convolves with 10-bit mantissas, which would move labels away from the CPU's.
        torch.backends.cudnn.allow_tf32 = False
    return torch.device(name)


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """`array` as float32 on `device`. It travels in its stored type, and may share the array's memory."""
    # NumPy converts on a CPU too: glibc seldom reuses torch's aligned blocks while small things are kept.
    by_numpy = array.dtype == np.float64 or (device.type == "cpu" and array.dtype.kind in "iu")
    if by_numpy or min(array.strides, default=0) < 0:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32)
    if not array.flags.writeable:
        # torch warns of memory that is read-only, though nothing here writes to its input.
        array = _as_if_writable(array)
    tensor = torch.from_numpy(array)
    if device.type == "cuda" and array.nbytes >= LARGE and not tensor.is_pinned():
        tensor = torch.empty_like(tensor, pin_memory=True).copy_(tensor)
    return tensor.to(device).float()


def _as_if_writable(array: np.ndarray) -> np.ndarray:
    interface = array.__array_interface__
    writable = interface | {"data": (interface["data"][0], False)}
    return np.asarray(SimpleNamespace(__array_interface__=writable, owner=array))


def download(tensor: Tensor) -> np.ndarray:
    if tensor.is_cuda:
        return torch.empty_like(tensor, device="cpu", pin_memory=True).copy_(tensor).numpy()
    return tensor.cpu().numpy()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Have torch use `count` threads for each operation, in this thread and in those that start meanwhile."""
    # Each change restarts one of torch's thread pools, which takes milliseconds.
    if changed := (before := torch.get_num_threads()) != count:
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if changed:
            torch.set_num_threads(before)


@contextmanager
def working(device: torch.device, threads: int) -> Iterator[None]:
    """The state that a task runs in. All of it is per thread, and the caller's own comes back afterwards.

    PyTorch's MPS backend crashes under two threads, so there tasks take turns.
    """
    guard = _own_stream(device) if device.type == "cuda" else _mps if device.type == "mps" else nullcontext()
    with torch_threads(threads), torch.inference_mode(), guard:
        yield


@contextmanager
def _own_stream(device: torch.device) -> Iterator[None]:
    """A stream, and pinned memory to read into, so that one tile is fetched while another is computed."""
    # Streams are used again, since torch keeps the memory that was freed on one for that one alone.
    idle = _idle_streams.setdefault(device, [])
    try:
        stream = idle.pop()
    except IndexError:
        stream = torch.cuda.Stream(device)
    stream.wait_stream(torch.cuda.default_stream(device))
    try:
        with torch.cuda.stream(stream), buffers_from(_pinned_bytes):
            yield
    finally:
        stream.synchronize()
        idle.append(stream)


def _pinned_bytes(count: int) -> np.ndarray:
    return torch.empty(count, dtype=torch.uint8, pin_memory=True).numpy()
