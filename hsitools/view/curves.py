"""Which spectra belong in the chart, and what to say of the clicked pixel."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from hsitools.colors import SEEDS
from hsitools.view.layers import ValueLayer
from hsitools.view.session import Session
from hsitools.view.spectra import Match, Mean
from hsitools.wording import figure

PIXEL = "#14181f"
MATCH_COLORS = ("#c2410c", "#7c3aed", "#0e7490")
MOST_CURVES = 24


class Curve(NamedTuple):
    """One with no `name` is left out of the key."""

    name: str
    detail: str
    color: str
    values: np.ndarray
    style: Literal["bold", "thin", "dashed"] = "thin"
    deviation: np.ndarray | None = None


def curves_of(session: Session, continuum: bool = False, bad: bool = False) -> list[Curve]:
    """The pixel, its class, the best matches and what was collected; with none of these, every class."""
    curves, classes, focus = [], session.classes, session.focus
    if (pixel := session.pixel) and np.isfinite(pixel.values).any():
        curves.append(Curve("This pixel", "", PIXEL, pixel.values, "bold"))
    if classes and focus and (mean := class_mean(session, focus)):
        name, detail = classes.rows[focus].name, f"mean of {mean.pixels:,}"
        deviation = None if continuum else mean.deviation
        curves.append(Curve(name, detail, classes.color(focus) or PIXEL, mean.values, "bold", deviation))
    if curves:
        for match, color in zip(
            best_matches(session, curves[0].values, continuum), MATCH_COLORS, strict=False
        ):
            curves.append(Curve(match.name, f"{match.angle:.1f}°", color, match.values, "dashed"))
    elif classes and not pixel:
        for entry in classes.legend.entries[:MOST_CURVES]:
            if mean := class_mean(session, entry.value):
                curves.append(Curve(entry.name, "", entry.color, mean.values))
    for at, one in list(enumerate(session.collected))[-MOST_CURVES:]:
        curves.append(Curve(one.name, "collected", collected_color(at), one.values))
    return [curve._replace(values=session.spectra.shown(curve.values, continuum, bad)) for curve in curves]


def collected_color(index: int) -> str:
    return SEEDS[index % len(SEEDS)]


def class_mean(session: Session, value: int) -> Mean | None:
    """Of a class with those merged with it. None until the scene has been surveyed."""
    classes = session.classes
    spectra = session.class_spectra.get(classes) if classes else None
    return spectra.mean(classes.group(value)) if classes and spectra else None


def best_matches(session: Session, values: np.ndarray, continuum: bool = False) -> list[Match]:
    return session.matcher.best(session.spectra.shown(values), continuum) if session.matcher else []


def describe_pixel(session: Session) -> list[str]:
    """What the layer has at the clicked pixel, and where that is."""
    if (pixel := session.pixel) is None:
        return []
    facts, grid = [], session.scene.grid
    if not np.isfinite(pixel.values).any():
        facts.append("no data")
    if (classes := session.classes) and session.focus:
        facts.append(classes.rows[session.focus].name)
    elif isinstance(session.layer, ValueLayer) and np.isfinite(session.value):
        facts.append(f"{session.layer.title}: {figure(session.value)}")
    facts.append(f"Row {pixel.row}, column {pixel.column}")
    if grid.transform is not None:
        x, y = grid.transform @ (pixel.column + 0.5, pixel.row + 0.5)
        digits = int(np.clip(1 - np.floor(np.log10(abs(grid.transform.determinant)) / 2), 0, 9))
        facts.append(f"x {x:.{digits}f}, y {y:.{digits}f}")
    return facts
