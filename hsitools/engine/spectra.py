"""From stored values to the spectra that a method sees."""

import numpy as np
import torch
from torch import Tensor

from hsitools.engine.device import upload
from hsitools.io.scenes.nodata import screen
from hsitools.scene import Scene


def to_spectra(
    scene: Scene,
    bands: np.ndarray,
    stored: np.ndarray,
    device: torch.device,
    usable: np.ndarray | None = None,
) -> tuple[Tensor, np.ndarray]:
    """The valid ones of stored pixels (n, band) as scaled, gap-free spectra, and which they are (n)."""
    valid, values, missing = screen(scene, bands, stored, usable)
    x = upload(values, device)
    # Stored floats may be the reader's or the caller's own memory, which nothing may write to.
    own = values.dtype != np.float32
    if not own and scene.identity is None:
        x, own = x.clone(), True
    if scene.scale is not None:
        x, own = torch.mul(x, upload(scene.scale[bands], device), out=x if own else None), True
    if scene.offset is not None and scene.offset.any():
        x = torch.add(x, upload(scene.offset[bands], device), out=x if own else None)
    if missing is not None:
        holed = np.flatnonzero(missing.any(axis=1))
        rows = torch.from_numpy(holed).to(device)
        x = x.index_copy(0, rows, fill_gaps(x[rows], torch.from_numpy(missing[holed]).to(device)))
    return x, valid


def fill_gaps(x: Tensor, missing: Tensor) -> Tensor:
    """Interpolate across the `missing` values of spectra (n, band); at either end, repeat the nearest."""
    count = x.shape[1]
    band = torch.arange(count, device=x.device)
    before = torch.where(missing, -1, band).cummax(1).values
    after = torch.where(missing, count, band).flip(1).cummin(1).values.flip(1)
    before, after = torch.where(before < 0, after, before), torch.where(after == count, before, after)
    return torch.lerp(
        x.gather(1, before), x.gather(1, after), (band - before) / (after - before).clamp_min(1)
    )
