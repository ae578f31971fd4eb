"""Named spectra, and what is known about them."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np

from hsitools.errors import HsiError
from hsitools.io.libraries.numbers import read_numbers
from hsitools.wording import some

REFLECTANCE = "reflectance"


@dataclass(frozen=True, eq=False)
class Library:
    """A spectral library.

    Attributes:
        name: What to call it in messages.
        spectra: (n, band) floats, with NaN at each spectrum's own missing bands.
        names: One for each spectrum. They need not differ.
        wavelengths: The band centres in nanometres, in any order, or None.
        fwhm: The band widths in nanometres, or None.
        fields: For each field, such as a class or a measured number, the text of each spectrum.
        files: The files that it was read from.
        notes: Sentences on whatever was left out, converted or assumed.
        units: "reflectance" for fractions of 1, another quantity such as "radiance", or None if unstated.
        band_numbers: Which of a scene's bands these are, from 1, if that is known.
    """

    name: str
    spectra: np.ndarray
    names: list[str]
    wavelengths: np.ndarray | None = None
    fwhm: np.ndarray | None = None
    fields: dict[str, list[str]] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    units: str | None = None
    band_numbers: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.spectra.ndim != 2 or not self.spectra.size:
            raise HsiError(f"{self.name} holds no spectra. Check that it is whole.")
        count, bands = self.spectra.shape
        for what, values in (("names", self.names), *self.fields.items()):
            if len(values) != count:
                raise HsiError(f"{self.name} has {count} spectra but {len(values)} of {what!r}. Correct it.")
        for what, numbers in (("wavelengths", self.wavelengths), ("band widths", self.fwhm)):
            if numbers is not None and len(numbers) != bands:
                raise HsiError(f"{self.name} has {bands} bands but {len(numbers)} {what}. Correct it.")

    def classes(self, field: str | None = None) -> tuple[np.ndarray, list[str]]:
        """The class of each spectrum, from 0, and the names of the classes in the library's order.

        With no field each spectrum is its own class, and so is one whose cell in the field is empty.
        """
        if field is None:
            return np.arange(len(self.names)), distinct(self.names)
        cells = self.text(field)
        if empty := [name for name, cell in zip(self.names, cells, strict=True) if not cell]:
            if len(empty) == len(cells):
                raise HsiError(f"The field {field!r} of {self.name} is empty. {self._choices()}")
            logging.getLogger("hsitools").warning(
                f"Spectra with no {field!r} are classes under their own names: {some(empty)}."
            )
        labels = [cell or name for name, cell in zip(self.names, cells, strict=True)]
        index = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        return np.array([index[label] for label in labels]), list(index)

    def numbers(self, field: str) -> np.ndarray:
        """A field's number for each spectrum, with NaN for an empty cell or a mark such as NA or -9999."""
        cells = self.text(field)
        try:
            return read_numbers(cells, lambda index: f"{self.name}, {field!r} of {self.names[index]}")
        except HsiError as error:
            raise HsiError(f"{error}\n{self._choices()}") from None

    def text(self, field: str) -> list[str]:
        """A field's cells. Its name may be given in any case."""
        fields = self._all_fields()
        alike = [key for key in fields if key.casefold() == field.strip().casefold()]
        if not alike:
            raise HsiError(f"{self.name} has no field {field!r}. {self._choices()}")
        return fields[field if field in fields else alike[-1]]

    def only(self, materials: Sequence[str]) -> Library:
        """The spectra with one of `materials` in a field, in any case. `*` stands for any text."""
        if not materials:
            return self
        cells = list(zip(*self._all_fields().values(), strict=True))
        kept = np.zeros(len(cells), bool)
        for material in materials:
            pattern = re.compile(".*".join(map(re.escape, material.strip().split("*"))), re.IGNORECASE)
            found = [any(cell and pattern.fullmatch(cell) for cell in row) for row in cells]
            if not any(found):
                known = {cell.casefold(): cell for row in cells for cell in row}
                near = [known[cell] for cell in get_close_matches(material.casefold(), known)]
                hint = f"The nearest are: {some(near)}." if near else "`hsitools info --json` lists them."
                raise HsiError(f"{self.name} has no material {material!r}. {hint}")
            kept |= found
        return self.take(kept)

    def take(self, rows: Sequence[int] | np.ndarray) -> Library:
        """Some of the spectra, by index or by a mask, with their names and fields."""
        chosen = np.arange(len(self.names))[np.asarray(rows)]
        fields = {key: [cells[row] for row in chosen] for key, cells in self.fields.items()}
        names = [self.names[row] for row in chosen]
        return replace(self, spectra=self.spectra[chosen], names=names, fields=fields)

    def noting(self, *notes: str) -> Library:
        return replace(self, notes=(*self.notes, *notes))

    def _all_fields(self) -> dict[str, list[str]]:
        """Every library has `name`, and `material`: the name's first word, unless the file says otherwise."""
        own = any(key.casefold() == "material" for key in self.fields)
        return {"name": self.names, **({} if own else {"material": first_words(self.names)}), **self.fields}

    def _choices(self) -> str:
        return f"Its fields are: {some(list(self._all_fields()), 30)}."


def first_words(names: Sequence[str]) -> list[str]:
    """The first word of each name. Those that differ only in case are spelt as the first of them."""
    spellings: dict[str, str] = {}
    words = ((name.split() or [""])[0] for name in names)
    return [spellings.setdefault(word.casefold(), word) for word in words]


def distinct(names: Sequence[str]) -> list[str]:
    """`names`, with the second "grass" as "grass (2)"."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        result.append(f"{name} ({seen[name]})" if seen[name] > 1 else name)
    return result


def named(names: Sequence[str]) -> list[str]:
    """`names` without padding, and "spectrum 3" for a third that is empty."""
    return [name.strip() or f"spectrum {number}" for number, name in enumerate(names, start=1)]
