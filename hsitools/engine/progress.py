"""Progress on stderr: bars on a terminal, or with HSITOOLS_PROGRESS=lines, lines for a log or a program."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from hsitools.wording import printable


class Bars:
    """Bars that nest, each there for as long as its `bar` block lasts."""

    def __init__(self, wanted: bool) -> None:
        self._lines = wanted and sys.stderr is not None and os.environ.get("HSITOOLS_PROGRESS") == "lines"
        self._shown = wanted and sys.stderr is not None and sys.stderr.isatty()
        self._display: Any = None

    @contextmanager
    def bar(self, description: str, total: int) -> Iterator[Callable[[], None]]:
        """Yields the function to call after each of `total` steps."""
        if self._lines and total:
            yield _in_lines(description, total)
            return
        if not self._shown:
            yield lambda: None
            return
        display = self._display = self._display or _new_display()
        task = display.add_task(printable(description), total=total)
        display.start()
        try:
            yield lambda: display.advance(task)
        finally:
            display.remove_task(task)
            if not display.tasks:
                display.stop()

    def close(self) -> None:
        """Give the terminal back even if a loop was left half way."""
        if self._display:
            self._display.stop()


def _in_lines(description: str, total: int) -> Callable[[], None]:
    """Prints a line now, and one whenever the whole percentage changes."""
    steps = count()

    def advance() -> None:
        done = next(steps)
        if done <= total and (percent := 100 * done // total) != 100 * (done - 1) // total:
            sys.stderr.write(f"Progress: {percent}% {printable(description)}\n")

    advance()
    return advance


def _new_display() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
