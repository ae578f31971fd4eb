"""Scenes from anything that GDAL reads."""

from __future__ import annotations

import threading
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.bands import calibration, in_nanometres, per_band, wavelengths_in_names
from hsitools.io.scene import Scene
from hsitools.io.source import Pinned, identify, is_local, reading, redact

__all__ = ["open_gdal", "redact"]

SETTINGS = {"GDAL_CACHEMAX": 64 << 20}
IDLE_HANDLES = 4

# A scene with no georeferencing is ordinary here, and `catch_warnings` is not safe in threads.
warnings.filterwarnings("ignore", "Dataset has no geotransform", NotGeoreferencedWarning)

_idle: list[tuple[Handles, Any]] = []
_lock = threading.Lock()


class Handles:
    """Lends each thread a GDAL dataset of its own, under the settings in force when the scene was opened."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.opening = uuid.uuid4()
        self.settings = SETTINGS | (rasterio.env.getenv() if rasterio.env.hasenv() else {})
        self.pinned: list[Pinned] = []

    @contextmanager
    def borrow(self) -> Iterator[Any]:
        for file in self.pinned:
            file.check()
        environment = rasterio.Env()
        environment.options.update(self.settings)
        with reading(self.path, RasterioError, CPLE_BaseError), environment:
            dataset = self._take() or rasterio.open(self.path, sharing=False)
            try:
                yield dataset
            except BaseException:
                dataset.close()
                raise
            self._give_back(dataset)

    def _take(self) -> Any:
        with _lock:
            for entry in [entry for entry in _idle if entry[0].path == self.path]:
                _idle.remove(entry)
                if entry[0].opening == self.opening:
                    return entry[1]
                entry[1].close()
        return None

    def _give_back(self, dataset: Any) -> None:
        # A local TIFF is quick to open, and its handle would keep a whole decompressed block.
        if dataset.driver == "GTiff" and is_local(self.path):
            dataset.close()
            return
        with _lock:
            _idle.append((self, dataset))
            if len(_idle) > IDLE_HANDLES:
                _idle.pop(0)[1].close()


class GdalReader:
    def __init__(self, handles: Handles, indexes: list[int], dtype: np.dtype) -> None:
        self.handles, self.indexes, self.dtype = handles, indexes, dtype

    def __call__(self, window: Window) -> np.ndarray:
        with self.handles.borrow() as dataset:
            return dataset.read(self.indexes, window=window.ranges).transpose(1, 2, 0)

    def mask(self, window: Window) -> np.ndarray:
        with self.handles.borrow() as dataset:
            return dataset.read_masks(1, window=window.ranges) > 0


def open_gdal(path: str, variable: str | None = None) -> Scene:
    handles, name = Handles(path), redact(path)
    with handles.borrow() as dataset:
        indexes = [i for i in dataset.indexes if dataset.colorinterp[i - 1] != ColorInterp.alpha]
        if not indexes:
            raise HsiError(f"{name} has no bands.")
        dtype = np.dtype(dataset.dtypes[0])
        reader = GdalReader(handles, indexes, dtype)
        files = tuple(str(Path(file).absolute()) for file in dataset.files if is_local(file))
        tags = [dataset.tags(i) for i in indexes]
        centres = [band.get("wavelength") for band in tags]
        wavelengths = in_nanometres(per_band(centres, len(indexes), "wavelength", name))[0]
        return Scene(
            name=name,
            grid=Grid(
                *dataset.shape, None if dataset.transform.is_identity else dataset.transform, dataset.crs
            ),
            bands=len(indexes),
            dtype=dtype,
            read=reader,
            blocks=dataset.block_shapes[0],
            compressed=dataset.compression is not None,
            layout=dataset.driver,
            wavelengths=wavelengths_in_names(dataset.descriptions) if wavelengths is None else wavelengths,
            nodata=dataset.nodata,
            **calibration(dataset.scales[: len(indexes)], dataset.offsets[: len(indexes)], len(indexes)),
            read_mask=reader.mask if MaskFlags.per_dataset in dataset.mask_flag_enums[0] else None,
            files=files,
            identity=identify(files) if files else None,
        )
