"""A cube as a Cloud Optimized GeoTIFF, with no copy of it in between.

A COG has its overviews ahead of its pixels, so the scene is read twice: to thin it out for those, and to
write it. Overviews take every other pixel, so that their spectra are real ones too.
"""

from pathlib import Path

import numpy as np

from hsitools.grid import Grid, Window
from hsitools.io.files.atomic import replacing
from hsitools.io.rasters import vrt
from hsitools.io.rasters.cog import write_levels
from hsitools.io.rasters.pixels import Each, laid_out, tile_runs, tile_side
from hsitools.io.rasters.write import cube_sidecars
from hsitools.scene import Scene


def write_cog(path: Path, scene: Scene, compress: str, each: Each) -> None:
    description = vrt.dataset(scene.grid, {})
    vrt.add_spectral_bands(description, scene)
    with replacing(path, cube_sidecars(path)) as temporary:
        overviews = _overviews(scene, tile_side(scene), temporary.parent, each)
        write_levels(temporary, [scene, *overviews], description, compress, each)


def _overviews(scene: Scene, side: int, folder: Path, each: Each) -> list[Scene]:
    """The scene halved again and again until it fits one tile. Each halved tile is a scratch file."""
    if max(scene.grid.shape) <= side:
        return []
    grid = Grid((scene.grid.height + 1) // 2, (scene.grid.width + 1) // 2)

    def file(top: int, left: int) -> Path:
        return folder / f".{grid.height}.{grid.width}.{top}.{left}.npy"

    def put(window: Window) -> None:
        values = scene.read(window)
        for tile in scene.grid.tiles((side, side), window):
            np.save(
                file(tile.top // 2, tile.left // 2), laid_out(values[tile.within(window)][::2, ::2], "yxb")
            )

    def read(window: Window) -> np.ndarray:
        values = np.empty((*window.shape, scene.bands), scene.dtype)
        for part in grid.tiles((side // 2, side // 2), window):
            values[part.within(window)] = np.load(file(part.top, part.left), mmap_mode="r")
        return values

    for _ in each(put, tile_runs(scene, side)):
        pass
    half = Scene(scene.name, grid, scene.bands, scene.dtype, read)
    return [half, *_overviews(half, side, folder, each)]
