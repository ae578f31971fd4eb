"""What `run` and `apply` print when they end."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click

from hsitools.cli.printing import echo, print_json
from hsitools.wording import counted, figure, some

ERRORS = {"r2": "R²", "rmse": "RMSE", "bias": "bias"}
MOST_MATERIALS = 20
NOTABLE = 0.005
"""A share of unlike pixels worth a line. The scenes of the fit have about 0.001."""


def finish(result: dict[str, Any], as_json: bool, quiet: bool) -> None:
    if as_json:
        print_json(result)
    elif not quiet:
        for section in (_about_the_fit, _validation, _classes, _values, _areas, _files):
            for line in section(result):
                echo(line)
    if failed := sum(scene["status"] == "failed" for scene in result["scenes"]):
        raise click.ClickException(
            f"{failed} of {len(result['scenes'])} scenes failed. See {result['manifest']}."
        )


def _about_the_fit(result: dict[str, Any]) -> Iterator[str]:
    from hsitools.io.scenes.bands import format_ranges

    dropped = defaultdict(list)
    for number, reason in (result.get("dropped_bands") or {}).items():
        dropped[reason].append(int(number))
    if "dropped_bands" in result:
        reasons = "; ".join(f"{format_ranges(numbers)} ({reason})" for reason, numbers in dropped.items())
        yield f"Bands dropped: {reasons or 'none'}"
    if labels := result.get("labels"):
        counts = [f"{row['name']} {row['pixels']:,}" for row in labels.get("classes", [])]
        if counts or "pixels" in labels:
            yield "Training pixels: " + (", ".join(counts) or f"{labels['pixels']:,}")
        yield from labels["notes"]
    yield from result.get("notes") or []


def _validation(result: dict[str, Any]) -> Iterator[str]:
    if not (validation := result.get("validation")):
        return
    if validation.get("rmse") is not None:
        figures = {key: f"{name} {figure(validation[key])}" for key, name in ERRORS.items()}
        if bounds := validation.get("rmse_interval"):
            figures["rmse"] += f" (95% interval {figure(bounds[0])} to {figure(bounds[1])})"
        yield f"Held-out error: {', '.join(figures.values())}"
    if validation.get("oa") is not None:
        oa = f"OA {validation['oa']:.1%}"
        if bounds := validation.get("oa_interval"):
            oa += f" (95% interval {bounds[0]:.1%} to {bounds[1]:.1%})"
        yield f"Held-out accuracy: {oa}, AA {validation['aa']:.1%}, kappa {validation['kappa']:.3f}"
    yield validation["description"]
    zones = [
        f"{zone['oa']:.0%} at {zone['from']} " + (f"to {zone['to']}" if zone["to"] else "or more")
        for zone in validation.get("by_distance", [])
        if zone["oa"] is not None
    ]
    if len(zones) > 1:
        yield f"OA by distance from a training pixel: {', '.join(zones)} pixels"
    if failing := [
        f"{row['name']} ({row['producers_accuracy']:.0%} found, mistaken for {row['mapped_as']})"
        for row in validation.get("failing", [])
    ]:
        yield f"Classes that fail: {some(failing, 20)}. Label them in more places, or merge them."


def _classes(result: dict[str, Any]) -> Iterator[str]:
    pixels: dict[tuple[int, str], int] = defaultdict(int)
    for scene in result["scenes"]:
        for row in scene.get("classes", []):
            pixels[row["value"], row["name"]] += row["pixels"]
    # With a model for each scene, the same number is a different cluster in each map.
    if pixels and (result["model"] or len(result["scenes"]) == 1):
        rows, total = list(pixels.items()), max(sum(pixels.values()), 1)
        # A library's order means nothing, and most of its materials take a few stray pixels.
        if any("measure" in scene for scene in result["scenes"]):
            rows = sorted(rows, key=lambda row: -row[1])[:MOST_MATERIALS]
        width = max(len(name) for (_, name), _ in rows)
        for (value, name), count in rows:
            yield f"{value:>5}  {name:<{width}}  {count:>12,} pixels  {count / total:>6.1%}"
        if more := len(pixels) - len(rows):
            share = 1 - sum(count for _, count in rows) / total
            yield f"and {more:,} more, with {share:.1%} of the pixels. `hsitools legend` lists them all."


def _values(result: dict[str, Any]) -> Iterator[str]:
    """Of a single scene. For several, the manifest has each one's."""
    rows = result["scenes"][0].get("values", []) if len(result["scenes"]) == 1 else []
    width = max((len(row["name"]) for row in rows), default=0)
    for number, row in enumerate(rows, 1):
        unit = "" if row["unit"] in ("score", "fraction") else row["unit"]
        span = f"mean {figure(row['mean']):>9}, from {figure(row['min'])} to {figure(row['max'])} {unit}"
        undefined = f"; no value at {row['undefined']:,} pixels" * bool(row["undefined"])
        yield f"{number:>5}  {row['name']:<{width}}  {span.rstrip()}{undefined}"


def _areas(result: dict[str, Any]) -> Iterator[str]:
    """Of all the scenes that were just mapped, if their bands mean the same."""
    scenes = [[row for row in scene.get("values", []) if "area_pixels" in row] for scene in result["scenes"]]
    if not (scenes := [rows for rows in scenes if rows]) or not (result["model"] or len(scenes) == 1):
        return
    from hsitools.reports.fractions import areas

    totals = [
        {
            key: None if None in (parts := [row[key] for row in rows]) else sum(parts)
            for key in ("area_pixels", "area_ha")
        }
        for rows in zip(*scenes, strict=True)
    ]
    names, sizes = [row["name"] for row in scenes[0]], areas(totals)
    width, digits = max(map(len, names)), max(map(len, sizes))
    yield (
        "Areas:"
        if len(result["scenes"]) == 1
        else f"Areas in the {counted(len(scenes), 'scene')} just mapped:"
    )
    for number, (name, size) in enumerate(zip(names, sizes, strict=True), 1):
        yield f"{number:>5}  {name:<{width}}  {size:>{digits}}"
    yield "These add up every pixel's error too, which can outweigh a rare material. Measure one with --mask."


def _files(result: dict[str, Any]) -> Iterator[str]:
    for scene in result["scenes"]:
        files = ", ".join(
            scene[key] for key in ("output", "confidence", "memberships", "report") if key in scene
        )
        if scene["status"] == "done":
            yield f"Wrote {files}" + f" (resumed with {scene['tiles_reused']} tiles done)" * bool(
                scene["tiles_reused"]
            )
            if (unlike := scene["unlike_training"]) >= NOTABLE:
                yield f"{unlike:.1%} of pixels are unlike those that the model was fitted on."
            yield from scene.get("notes", [])
        elif scene["status"] == "up-to-date":
            yield f"{files} is up to date"
        else:
            yield f"Failed: {scene['input']}"
    for key in ("endmembers", "model", "mosaic", "manifest"):
        if result.get(key):
            yield f"{key.capitalize()}: {result[key]}"
