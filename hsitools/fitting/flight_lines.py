"""The scenes of a fit, brought to one level."""

from dataclasses import replace

import numpy as np

from hsitools.errors import OptionError
from hsitools.fitting.gather import reading
from hsitools.fitting.pool import Pool
from hsitools.io.scenes.survey import Each
from hsitools.models.levelling import Arrival, Levelling
from hsitools.models.lines import levelled


def level_pool(pool: Pool, each: Each, level: bool | None) -> Pool:
    """The pool on one level, with what the model keeps of that, and notes for the summary."""
    if level and pool.bands.any_scene:
        raise OptionError("This method takes each scene's values as they are. Leave out --level.")
    if level is False or pool.bands.any_scene:
        return pool
    arrivals = [Arrival(member.given, member.scene, member.bands, member.seen) for member in pool.members]
    levelling, notes = Levelling(by_means=bool(level)).joined(arrivals, each, reading=reading)
    members = [
        replace(member, scene=levelled(member.scene, member.bands, line.level), source=member.given)
        for member, line in zip(pool.members, levelling.lines, strict=True)
    ]
    if gains := [np.median(line.level.gain) for line in levelling.lines if line.level.changes]:
        how = "overlaps and mean spectra" if level else "overlaps"
        notes.insert(
            0,
            f"Levelled {len(gains)} of {len(members)} flight lines from their {how}, with gains from "
            f"{min(gains):.3f} to {max(gains):.3f}. --no-level leaves them as they are.",
        )
    return replace(pool, members=members, levelling=levelling, notes=[*pool.notes, *notes])
