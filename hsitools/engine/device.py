"""Where stages run, and how pixels get there."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor

from hsitools.errors import HsiError, OptionError

# Readers hand over views of their callers' arrays, and nothing here writes to its input.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)

_thread = threading.local()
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
    if min(array.strides, default=0) < 0 or array.dtype == np.float64:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32)
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        pinned = torch.empty_like(tensor, pin_memory=True).copy_(tensor)
        return pinned.to(device, non_blocking=True).float()
    return tensor.to(device).float()


@contextmanager
def working(device: torch.device, threads: int) -> Iterator[None]:
    """The state that a task runs in. All of it is per thread, and the caller's own comes back afterwards.

    On CUDA each thread has a stream, so one tile is read and copied while another is computed.
    PyTorch's MPS backend crashes under two threads, so there tasks take turns.
    """
    stream = None
    guard: AbstractContextManager[object] = _mps if device.type == "mps" else nullcontext()
    if device.type == "cuda":
        streams = vars(_thread)
        stream = streams.get(str(device)) or streams.setdefault(str(device), torch.cuda.Stream(device))
        stream.wait_stream(torch.cuda.default_stream(device))
        guard = torch.cuda.stream(stream)
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.inference_mode(), guard:
            yield
    finally:
        torch.set_num_threads(before)
        if stream:
            stream.synchronize()
