"""A map as a picture to print, with its legend and a scale bar."""

from __future__ import annotations

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnchoredOffsetbox, AuxTransformBox, HPacker, TextArea
from matplotlib.patches import Rectangle
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from hsitools.grid import Grid
from hsitools.io.files.atomic import replacing
from hsitools.maps.area import PixelAreas
from hsitools.maps.open import Map
from hsitools.maps.values import ValueMap
from hsitools.reports.charts import round_number
from hsitools.reports.fonts import families_for
from hsitools.reports.page import distance, frame_of
from hsitools.reports.plot import draw_map
from hsitools.wording import counted, printable

INCHES, DPI = 7, 200
"""The longer side of the map, and its resolution."""


def write_figure(path: Path, source: Map | ValueMap, band: int | str, title: str) -> None:
    """The format follows the suffix. The picture grows around the map to hold the legend."""
    ax = Figure((INCHES, INCHES)).add_axes((0, 0, 1, 1))
    draw_map(source, band, ax)
    ax.set_title(printable(title), parse_math=False, family=families_for(title))
    _scale_bar(ax, source.scene.grid)
    with replacing(path) as temporary:
        ax.figure.figure.savefig(temporary, dpi=DPI, bbox_inches="tight", pad_inches=0.15)


def _scale_bar(ax: Axes, grid: Grid) -> None:
    """Below the axes, where it hides nothing. It counts pixels if the map has no place on the ground."""
    frame, (left, right) = frame_of(grid, PixelAreas.of(grid)), ax.get_xlim()
    if metres := frame.get("metres"):
        length = round_number((right - left) * metres / 3)
        width, label = length / metres, f"{distance(length)}     ↑ Grid north"
    else:
        pixels = max(int(round_number(grid.width / 3)), 1)
        pixel = 1 if grid.transform is None else abs(complex(grid.transform.a, grid.transform.d))
        width, label = pixels * pixel, counted(pixels, "pixel")
    bar = AuxTransformBox(blended_transform_factory(ax.transData, ax.figure.dpi_scale_trans))
    bar.add_artist(Rectangle((0, 0), width, 0.05, color="black", linewidth=0))
    below = ax.transAxes + ScaledTranslation(0, -0.6, ax.figure.dpi_scale_trans)
    row = HPacker(children=[bar, TextArea(label)], align="center", pad=0, sep=5)
    box = AnchoredOffsetbox(
        "upper left",
        child=row,
        pad=0,
        borderpad=0,
        frameon=False,
        bbox_to_anchor=(0, 0),
        bbox_transform=below,
    )
    ax.add_artist(box).set_clip_on(False)
