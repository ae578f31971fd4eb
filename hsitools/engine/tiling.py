"""The shape of the work that one task does."""

import math

import torch

from hsitools.engine.chain import Chain, reach
from hsitools.engine.machine import memory_limit
from hsitools.engine.settings import Settings
from hsitools.grid import Grid, Shape, round_up
from hsitools.scene import Scene

CHUNK = 256
TILE_BYTES = 64 * 10**6
"""Stored bytes in a tile on a CPU. Each tile has a fixed cost, but larger ones gain little."""

HALO_BYTES = 1500 * 10**6
"""What stages with a halo may use for each two workers, unless --memory gives more."""
GPU_THREADS = 8
"""Enough to feed a GPU from an uncompressed file. More would pin more memory, and wait for each other."""


def tile_shape(scene: Scene, stages: Chain, settings: Settings, device: torch.device) -> Shape:
    """For a task that runs `stages`: the user's size, else by their halo, else by the file's blocks."""
    if settings.tile_size:
        return settings.tile_size, settings.tile_size
    if any(stage.spatial for stage in stages):
        return _halo_shape(scene.grid, stages, settings, _chunk(device))
    stored = max(scene.bands * scene.dtype.itemsize, scene.reading_bytes)
    # Room for the tile, the decoder's copy of it, and the stages' output.
    affordable = settings.memory_bytes // settings.threads // (2 * stored + 512)
    if device.type == "cuda":
        on_device = stored + 8 * scene.bands + max((stage.memory for stage in stages), default=0)
        wanted = torch.cuda.mem_get_info(device)[0] // (2 * settings.threads) // on_device
    else:
        wanted = min(max(TILE_BYTES // stored, CHUNK**2 // 4), 4 * CHUNK**2)
    return _block_shape(scene, max(min(wanted, affordable), 1024))


def with_room_for(channels: int, shape: Shape, settings: Settings) -> Shape:
    """`shape`, with its rows halved until a few copies of so many float32 channels fit a worker's memory."""
    rows, columns = shape
    while (
        rows > 1
        and not settings.tile_size
        and 16 * channels * rows * columns > settings.memory_bytes // settings.threads
    ):
        rows = -(-rows // 2)
    return rows, columns


def _block_shape(scene: Scene, pixels: int) -> Shape:
    """Whole blocks that make about `pixels` pixels. A block is cut only where part of it can be read."""
    rows, columns = min(scene.blocks[0], scene.grid.height), min(scene.blocks[1], scene.grid.width)
    if not scene.compressed or rows * columns * scene.bands * scene.dtype.itemsize > 2**30:
        while rows > 1 and rows * columns > pixels:
            rows = -(-rows // 2)
    across = max(min(math.isqrt(pixels), pixels // rows) // columns, 1)
    if columns >= CHUNK and not scene.compressed:
        # Blocks that lie one below the other are read into place. Side by side, they would be copied.
        across = 1
    columns = min(across * columns, scene.grid.width)
    return max(pixels // columns // rows, 1) * rows, columns


def _chunk(device: torch.device) -> int:
    """The least side of a tile with a halo. On a GPU, a small one takes longer to launch than to compute."""
    return 2 * CHUNK if device.type == "cuda" else CHUNK


def _halo_shape(grid: Grid, stages: Chain, settings: Settings, chunk: int) -> Shape:
    """Near-equal tiles with a side of about eight halos, so that little work is repeated; less if too big."""
    budget = max(min(HALO_BYTES, memory_limit() // 2), settings.memory_bytes)
    for side in range(8 * reach(stages), chunk, -CHUNK // 2):
        rows, columns = (round_up(-(-size // max(round(size / side), 1)), chunk) for size in grid.shape)
        if _bytes_needed(grid, (rows, columns), stages) <= budget:
            return rows, columns
    return chunk, chunk


def _bytes_needed(grid: Grid, shape: Shape, stages: Chain) -> int:
    rows, columns = (
        min(side + 2 * reach(stages), size) for side, size in zip(shape, grid.shape, strict=True)
    )
    return rows * columns * max(stage.memory for stage in stages)


def concurrency(scene: Scene, shape: Shape, stages: Chain, settings: Settings, device: torch.device) -> int:
    """How many such tiles may be in flight. If fewer than the workers, each gets more of the cores."""
    threads = settings.threads
    if device.type == "cuda" and not (scene.compressed or settings.workers):
        threads = min(threads, GPU_THREADS)
    if not any(stage.spatial for stage in stages):
        return threads
    budget = max(min(HALO_BYTES * max(threads // 2, 1), memory_limit() // 2), settings.memory_bytes)
    if device.type == "cuda":
        budget = min(budget, torch.cuda.mem_get_info(device)[0] // 2)
    return min(max(budget // _bytes_needed(scene.grid, shape, stages), 1), threads)


def storage_shapes(tile: Shape, for_halos: bool, device: torch.device) -> tuple[Shape, Shape]:
    """A layer's unit and chunks. Chunks stay small where halos will read a rim of each neighbour."""
    if not for_halos:
        return tile, tile
    rows, columns = (min(side, _chunk(device)) for side in tile)
    return (round_up(tile[0], rows), round_up(tile[1], columns)), (rows, columns)
