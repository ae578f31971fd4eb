"""The command, or the line of Python, that repeats what was done in the page."""

from __future__ import annotations

import os
import re
import shlex
from typing import Any

from hsitools.errors import flag
from hsitools.io.files.file import redact


def run_command(method: str, scene: Any, options: dict[str, Any]) -> str:
    if not all(map(_is_plain, [scene, *options.values()])):
        return _python("run", [repr(method), _literal(scene, "cube")], options)
    return _shell(["run", method, _path(scene)], options)


def relabel_command(labels: Any, legend: str, options: dict[str, Any]) -> str:
    if not _is_plain(labels):
        return _python("relabel", ["labels", repr(legend)], options)
    return _shell(["relabel", _path(labels), _path(legend)], options)


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | os.PathLike | int | float)


def _text(value: Any) -> str:
    """A signed address is a secret, and screenshots get around."""
    return redact(value) if isinstance(value, str | os.PathLike) else str(value)


def _path(value: Any) -> str:
    return re.sub("^-", "./-", _text(value))


def _shell(words: list[str], options: dict[str, Any]) -> str:
    for key, value in options.items():
        if value is False:
            continue
        words.append({"output": "-o", "clusters": "-k"}.get(key, flag(key)))
        words += [] if value is True else [_path(value) if key == "output" else _text(value)]
    return " ".join(["hsitools", *map(_quoted, words)])


def _quoted(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    # For PowerShell. cmd.exe has no quotes within which everything is text.
    return word if re.fullmatch(r"[\w./\\:-]+", word) else "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


def _literal(value: Any, name: str) -> str:
    if isinstance(value, str | os.PathLike):
        return repr(_text(value))
    return repr(value) if isinstance(value, int | float | list | tuple) else name


def _python(function: str, arguments: list[str], options: dict[str, Any]) -> str:
    keywords = [f"{key}={_literal(value, key)}" for key, value in options.items()]
    return f"hsitools.{function}({', '.join([*arguments, *keywords])})"
