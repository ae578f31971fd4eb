"""Ticks for map coordinates, whose labels are longer than matplotlib allows for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import XAxis
from matplotlib.ticker import MaxNLocator

DIGIT, GAP = 0.65, 1.5
"""Widths, in units of the font's size."""
STEPS = [1, 2, 5, 10]


class Roomy(MaxNLocator):
    """As many ticks as have room for their labels when the axes are drawn, at any size and zoom."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        decimals = max(int(np.ceil(-np.log10(abs(vmax - vmin) / 6 or 1))), 0)
        letters = max(len(f"{end:.{decimals}f}") for end in (vmin, vmax))
        # matplotlib counts its room in labels that are three times as wide as the font is high.
        room = 3 * cast(XAxis, self.axis).get_tick_space()
        fitting = room / (DIGIT * letters + GAP)
        self.set_params(nbins=int(np.clip(fitting, 1, 7)))
        ticks = super().tick_values(vmin, vmax)
        # Even one bin may have a tick at either end.
        return [tick for tick in ticks if min(vmin, vmax) <= tick <= max(vmin, vmax)][
            : 1 if fitting < 2 else None
        ]


def space_out(ax: Axes, whole: bool = False) -> None:
    ax.xaxis.set_major_locator(Roomy(steps=STEPS, min_n_ticks=1, integer=whole))
    ax.yaxis.set_major_locator(MaxNLocator("auto", steps=STEPS, min_n_ticks=1, integer=whole))
