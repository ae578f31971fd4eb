"""Numbers in the cells of a table, with either decimal mark."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from hsitools.errors import HsiError

# A number with each decimal mark: thousands may be set off by the other mark, a space or an apostrophe.
NUMBERS = {
    mark: re.compile(
        rf"[+-]?([1-9]\d{{0,2}}([{other}\s'’]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def read_decimals(cells: Sequence[str], where: Callable[[int], str], small: bool = False) -> np.ndarray:
    """The number in each cell, or NaN in an empty one. All must fit one mark, which settles "726,512".

    `where` names a cell, given its index. `small` says that none has thousands.
    """
    texts = {cell: cell.replace("−", "-") for cell in dict.fromkeys(cells) if cell}
    misfits = {
        mark: [cell for cell, text in texts.items() if not number.fullmatch(text)]
        for mark, number in NUMBERS.items()
    }
    if all(misfits.values()):
        cell = min(misfits.values(), key=len)[0]
        raise HsiError(
            f"{where(cells.index(cell))}: {cell[:40]!r} is not a number like the others. "
            "Write it like 0.25, or leave it empty."
        )
    doubtful = "" if any(misfits.values()) else next((cell for cell in texts if "," in cell), "")
    if doubtful and not small:
        raise HsiError(
            f"{where(cells.index(doubtful))}: the comma in {doubtful!r} may mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    grouping = re.compile(r"[^\d,eE+-]" if misfits["."] or doubtful else r"[^\d.eE+-]")
    values = {cell: float(grouping.sub("", text).replace(",", ".")) for cell, text in texts.items()}
    return np.array([values.get(cell, np.nan) for cell in cells])
