"""One model over several flight lines, mapped by Dask workers. It makes its own scenes."""

from dataclasses import replace

from affine import Affine
from distributed import Client

import hsitools
from hsitools.testing import synthetic_scene

if __name__ == "__main__":
    lines = []
    for number in range(3):
        scene = synthetic_scene(400, 100, seed=number)
        grid = replace(scene.grid, transform=scene.grid.transform @ Affine.translation(100 * number, 0))
        lines.append(replace(scene, grid=grid).write(f"lines/line{number}.tif"))

    # For a cluster that is already running: Client("tcp://scheduler:8786").
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        result = hsitools.run("kmeans", lines, "maps/", clusters=4, overwrite=True)

    for scene in result["scenes"]:
        print(scene["input"], "->", scene["output"], scene["status"])
    print("Mosaic:", result["mosaic"])
