"""Arrays as the pictures that a page embeds."""

from __future__ import annotations

import base64
import io

import numpy as np
from PIL import Image

from hsitools.colors import RAMP, rgb


def _embedded(picture: Image.Image, kind: str, **options: int) -> str:
    stream = io.BytesIO()
    picture.save(stream, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"


def indexed(indexes: np.ndarray, palette: np.ndarray) -> str:
    """A picture from indexes into RGBA rows, with a palette where PNG can hold one."""
    if len(palette) > 256:
        picture = Image.fromarray(palette[indexes])
    else:
        picture = Image.fromarray(indexes.astype(np.uint8))
        picture.putpalette(palette.tobytes(), "RGBA")
    return _embedded(picture, "png", compress_level=1)


def photograph(picture: np.ndarray) -> str:
    """RGBA bytes as a JPEG, with what is clear as white as the page."""
    on_white = np.where(picture[..., 3:], picture[..., :3], np.uint8(255))
    return _embedded(Image.fromarray(on_white), "jpeg", quality=92, subsampling=0)


def ramped(values: np.ndarray, low: float, high: float) -> str:
    """`values` (h, w) along `RAMP` from `low` to `high`, and clear where they are NaN."""
    stops = np.array([rgb(color) for color in RAMP])
    ramp = [np.interp(np.linspace(0, 1, 101), np.linspace(0, 1, len(stops)), channel) for channel in stops.T]
    palette = np.vstack([[0, 0, 0, 0], np.column_stack([*ramp, np.full(101, 255)])]).astype(np.uint8)
    return indexed(np.nan_to_num(1.5 + 100 * ((values - low) / (high - low)).clip(0, 1)), palette)
