"""What a map's tags tell of its making: its scene, the options for reading that, and the edits since."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from hsitools.io.files.file import is_local
from hsitools.wording import counted


def named_scene(tags: Mapping[str, str], files: Sequence[str]) -> str | None:
    """The scene of the map in `files`, if that is a file here. A map never causes a download.

    A relative name may count from the map's folder, or from here.
    """
    name = tags.get("HSITOOLS_INPUT")
    if not name or not is_local(name) or name.startswith(("//", "\\\\")):
        return None
    folder = Path(files[0]).parent if files else Path()
    places = (folder / name, Path(name), folder / PureWindowsPath(name).name)
    return next((str(path) for path in places if path.exists()), None)


def input_options(tags: Mapping[str, str]) -> dict[str, Any]:
    """Those of a map's input options that its record, which is text, gives back exactly.

    A map that lacks a record of its own has that of its fit.
    """
    recorded = json.loads(tags.get("HSITOOLS_INPUT_OPTIONS") or tags.get("HSITOOLS_OPTIONS", "{}"))
    options: dict[str, Any] = {
        key: recorded[key]
        for key in ("bands", "wavelengths")
        if re.fullmatch(r"[\d.,;\s–-]+", str(recorded.get(key)))
    }
    options |= {key: float(recorded[key]) for key in ("nodata", "scale", "offset") if recorded.get(key)}
    return options | {key: recorded[key] for key in ("variable", "keep_fill") if recorded.get(key)}


def history(tags: Mapping[str, str]) -> list[str]:
    """Sentences on the run that made a map, and one for each `relabel`."""
    lines = []
    if method := tags.get("HSITOOLS_METHOD"):
        fitted, read = (
            _listed(tags.get(tag, "{}")) for tag in ("HSITOOLS_OPTIONS", "HSITOOLS_INPUT_OPTIONS")
        )
        scene = f" from {tags['HSITOOLS_INPUT']}" if "HSITOOLS_INPUT" in tags else ""
        lines.append(f"Made by {method}{scene}{f', fitted with {fitted}' * bool(fitted)}.")
        lines += [f"The scene was read with {read}."] if read else []
    for step in json.loads(tags.get("HSITOOLS_RELABEL", "[]")):
        edits = [f"{old} became {new or 'nodata'}" for old, new in step["merged"].items()]
        edits += [f"sieved at {counted(step['sieve'], 'pixel')}"] if step["sieve"] else []
        edits += [f"painted with {step['paint']}"] if "paint" in step else []
        lines.append(f"Relabelled: {', '.join(edits) or 'names or colours alone'}.")
    return lines


def _listed(options: str) -> str:
    return ", ".join(f"{name}={value}" for name, value in json.loads(options).items() if value is not None)
