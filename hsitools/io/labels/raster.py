"""Class codes in a raster, as labelled pixels."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from os import PathLike
from typing import Any

import numpy as np

from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.files.vector_files import geopackage_raster, suffix_of
from hsitools.io.labels.classes import LabelClass, as_code, name_key, renumber
from hsitools.io.labels.cover import CoverRule
from hsitools.io.labels.overlay import (
    Overlay,
    declared_nodata,
    holds_value,
    open_raster,
    overlays,
    placement_notes,
)
from hsitools.io.labels.percentages import are_percentages
from hsitools.io.labels.pixels import Pixels
from hsitools.io.labels.raster_cover import RasterCover
from hsitools.io.rasters.legends import read_stored
from hsitools.legend import MAX_VALUE, Legend
from hsitools.scene import Scene
from hsitools.wording import some

CONTAINERS = (".mat", ".nc", ".nc4", ".h5", ".hdf5", ".zarr")  # A "field" of these is one of their arrays.
# What tools write for "ignore this pixel", often without declaring it: the ends of the integer types, mostly.
IGNORE = (-32767, -999, -128, -127, -100, -99, -1, 255, 9999, 32767, 65535, 2**31 - 1, 2**32 - 1)
NO_CLASS = re.compile(r"un(classified|label+ed|defined|assigned)|no[ _-]?(data|label)|ignored?|void|fill")


def open_field(source: Any, field: str | None) -> Scene:
    """A raster of labels. In a file of several arrays, `field` names one."""
    several = isinstance(source, str | PathLike) and suffix_of(source) in CONTAINERS
    try:
        return open_raster(source, field if several else None)
    except HsiError as error:
        # --variable would choose the scene's array.
        raise type(error)(str(error).replace("--variable", "--label-field")) from error


def pixels_of(scene: int, window: Window, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
    """The scene, rows and columns of the chosen pixels (y, x) of a window, and -1 for each."""
    rows, columns = np.nonzero(chosen)
    scenes, none = (np.broadcast_to(value, len(rows)) for value in (scene, -1))
    return scenes, rows + window.top, columns + window.left, none


class RasterLabels:
    """A `LabelSource` in which nodata and NaN are unlabelled, and 0 too unless another nodata is declared.

    `any_codes` is for a map of clusters or objects, which may look like percentages, and whose 0 is no class.
    Such a map is read at the centres of pixels. Labels that are finer than the scene are read by their cover.
    """

    def __init__(
        self, source: Any, field: str | None = None, any_codes: bool = True, min_cover: float | None = None
    ) -> None:
        self.any_codes, self.min_cover = any_codes, min_cover
        self.leading: set[int] = set()  # The numbers of the classes that cover most of some larger pixel.
        self.grids: Sequence[Grid] = ()
        self.band = open_field(source, field)
        self.name, self.files = self.band.name, self.band.files
        self.notes: list[str] = []
        self.counts: dict[str, Any] = {}
        stored = read_stored((isinstance(source, str | PathLike) and geopackage_raster(source)) or source)
        self.legend, self.ours = stored.legend, stored.ours
        entries = self.legend.entries if self.legend else ()
        self.listed: dict[int, tuple[str | None, str | None]] = {e.value: (e.name, e.color) for e in entries}
        self.listed[0] = stored.zero or (None, None)
        self.nodata = declared_nodata(self.band, source)
        self.how_to_declare = (
            "rio edit-info --nodata"
            if isinstance(source, str | PathLike)
            else "np.ma.masked_equal"
            if isinstance(source, np.ndarray)
            else 'attrs["_FillValue"]'
        )
        self.spare: dict[int, int] = {}  # Stored values that cannot be map values, and their numbers.
        if self.band.scale is not None and 0 < abs(self.band.scale[0]) < 1:
            raise self.not_codes(f"numbers in steps of {self.band.scale[0]:g}")

    def pixels(self, grids: Sequence[Grid], square: bool = False) -> Iterator[Pixels]:
        self.grids = grids
        self.notes += placement_notes(self.band, grids)
        # Few rasters raise a doubt that takes this extra pass to settle.
        occurring = cache(lambda: self.values_on(grids))
        zero = self.zero_is_class(occurring) and not NO_CLASS.fullmatch(name_key(self.listed[0][0] or ""))
        usual = (*IGNORE, 127) if self.band.dtype == np.int8 else IGNORE
        doubtful = np.array([value for value in usual if not self.is_named(value)])
        ignored: set[int] = set()
        unsure = self.nodata is None and not (self.any_codes or self.ours or self.listed[0][0])
        found, kept, zeros, filled, fill = 0, 0, 0, 0, None
        rule, passing = CoverRule(self.min_cover), set[int]()
        for scene, cover, window, values, inside in self.windows(grids, square):
            labelled = inside & holds_value(self.band, values)
            if unsure:
                zeros += int(np.count_nonzero(labelled & (values == 0)))
                if len(fills := values[inside & ~labelled]):
                    filled, fill = filled + len(fills), fills[0]
            if not zero:
                labelled &= values != 0
            codes = values[labelled]
            if len(codes) and (doubtful.clip(float(codes.min()), float(codes.max())) == doubtful).any():
                met = np.unique(codes[np.isin(codes, doubtful)]).astype(np.int64).tolist()
                ignored.update(value for value in met if self.is_ignored(value, occurring()))
                labelled &= ~np.isin(values, list(ignored))
                codes = values[labelled]
            found += len(codes)
            if len(codes) and cover.points > 1:
                labelled, leaders = cover.leaders(values, labelled)
                self.leading.update(self.numbers(np.unique(leaders.labels)).tolist())
                rule.count(passed := rule.passes(leaders))
                passing.update(self.numbers(np.unique(leaders.labels[passed])).tolist())
                labelled[labelled.copy()], codes = passed, leaders.labels[passed]
            if len(codes):
                kept += len(codes)
                scenes, rows, columns, none = pixels_of(scene, window, labelled)
                yield Pixels(scenes, rows, columns, self.numbers(codes), none, none)
        if not found:
            occurring()  # Raises if the raster lies elsewhere.
            raise HsiError(f"{self.name} has no label on the scene: every pixel there is 0 or nodata.")
        # 0 is no background if it is rarer than both the fill and the classes.
        if 0 < zeros < min(filled, found):
            raise self.unclear(f"{fill:.10g}")
        if not kept:
            raise rule.nothing_left(self.name)
        rule.account(self.notes, self.counts)
        if lost := self.stored(sorted(self.leading - passing)):
            names = [self.listed.get(code, (None, None))[0] or code for code in lost]
            self.notes.append(f"Classes that cover {rule.amount} of no pixel: {some(names, 20)}.")
        if ignored:
            self.notes.append(
                f"Pixels of value {some(sorted(ignored))} were taken as unlabelled, though that is not "
                "declared as nodata. If it is a class, give it a name or another code."
            )

    def windows(
        self, grids: Sequence[Grid], square: bool
    ) -> Iterator[tuple[int, RasterCover, Window, np.ndarray, np.ndarray]]:
        """The scene, how it is read, and each `RasterCover.read` of it."""
        for scene, grid in enumerate(grids):
            overlay = Overlay(self.band, grid)
            cover = (
                RasterCover(overlay)
                if self.any_codes
                else RasterCover.of(overlay, self.min_cover is not None)
            )
            for tile in overlay.tiles(square):
                for part in cover.read(tile):
                    yield scene, cover, *part

    def zero_is_class(self, occurring: Callable[[], np.ndarray]) -> bool:
        """Whether another value stands for nodata. xarray declares NaN unasked, so that must also occur."""
        if self.ours or not self.nodata:
            return False
        return not np.isnan(self.nodata) or bool(np.isnan(occurring()).any())

    def is_named(self, value: int) -> bool:
        """Whether the legend lists this value as a class."""
        name = self.listed.get(value, (None, None))[0]
        return bool(name and (self.ours or (name != str(value) and not NO_CLASS.fullmatch(name_key(name)))))

    def is_ignored(self, value: int, occurring: np.ndarray) -> bool:
        """Whether one of `IGNORE` means just that, and is not the next in a long run of codes."""
        if np.isin([value - 2, value - 1], occurring).all() or (
            value > 0 and value + 1 in occurring.tolist()
        ):
            return False
        if self.nodata is None and 0 in occurring and not self.listed[0][0]:
            raise self.unclear(value, f" If {value} is a class, give it another code.")
        return True

    def unclear(self, fill: object, more: str = "") -> HsiError:
        return HsiError(
            f"{self.name} holds both 0 and {fill}, and declares no nodata, so it is unclear which is "
            f"unlabelled.\nDeclare nodata as {fill} if 0 is a class, or as 0 if neither is "
            f"({self.how_to_declare}).{more}"
        )

    def values_on(self, grids: Sequence[Grid]) -> np.ndarray:
        """The distinct values on these scenes; no more than a map can hold, and one."""
        seen = np.empty(0, self.band.dtype)
        for _, _, values, inside in overlays(self.band, grids):
            # Labels lie in runs, and one value of each run is enough.
            flat = values[inside]
            seen = np.union1d(seen, np.append(flat[:1], flat[1:][flat[1:] != flat[:-1]]))
            if len(seen) > MAX_VALUE + 1:
                break
        return seen

    def numbers(self, values: np.ndarray) -> np.ndarray:
        """The number of each stored value's class: the value itself, if a map can hold it."""
        numbers = values.astype(np.int64)
        if values.dtype.kind == "f" and (numbers != values).any():
            raise self.not_codes(f"values such as {values[numbers != values][0]:g}")
        odd = (numbers < 1) | (numbers > MAX_VALUE)
        if odd.any():
            stored, index = np.unique(numbers[odd], return_inverse=True)
            spare = [self.spare.setdefault(value, len(self.spare)) for value in stored.tolist()]
            if len(self.spare) > MAX_VALUE:
                raise HsiError(f"{self.name} has over {MAX_VALUE:,} classes: too many.")
            numbers[odd] = MAX_VALUE + 1 + np.array(spare)[index]
        return numbers

    def not_codes(self, held: str) -> HsiError:
        return HsiError(
            f"{self.name} holds {held}, which are not class codes. Use a raster of integers, not of "
            "fractions, and resample it only by nearest neighbour."
        )

    def stored(self, numbers: Sequence[int]) -> list[int]:
        """The inverse of `numbers`."""
        spare = list(self.spare)
        return [number if number <= MAX_VALUE else spare[number - MAX_VALUE - 1] for number in numbers]

    def classes(self, numbers: Sequence[int]) -> list[LabelClass]:
        stored = self.stored(numbers)
        every = self.stored(sorted(self.leading.union(numbers)))
        trusted = self.any_codes or any(map(self.is_named, filter(None, every)))
        if not trusted and are_percentages(every, self.band, self.grids):
            raise HsiError(
                f"{self.name} holds {len(every)} values from {min(every)} to {max(every)} that vary like "
                "percentages, not like classes. Use a raster of classes; if these are classes, add 100 to "
                "their codes or give them names."
            )
        if 0 in stored:
            self.notes.append(
                f"0 is a class in {self.name}, since its nodata is {self.nodata:g}. If 0 means unlabelled, "
                "declare that as its nodata."
            )
        values = renumber(stored, self.name, self.notes)
        listed = [self.listed.get(code, (None, None)) for code in stored]
        names = [name or str(code) for code, (name, _) in zip(stored, listed, strict=True)]
        legend = Legend.build([values[code] for code in stored], names, [color for _, color in listed])
        entries = {entry.value: entry for entry in legend.entries}
        return [
            LabelClass(entries[values[code]], first_code(code, entries[values[code]].name)) for code in stored
        ]


def first_code(value: int, name: str) -> int:
    """The code that the user gave a class: in a map, one that had to be renumbered lives on as the name."""
    code = as_code(name)
    return value if code is None or 1 <= code <= MAX_VALUE else code
