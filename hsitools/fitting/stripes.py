"""The scenes of a fit, without their sensor's stripes."""

from dataclasses import replace
from functools import cache

from hsitools.fitting.gather import reading
from hsitools.fitting.pool import Member, Pool, shares
from hsitools.io.scenes.stripes import destriped, striped_axes
from hsitools.io.scenes.survey import Each, survey, survey_size
from hsitools.scene import Scene


def destripe_pool(pool: Pool, each: Each) -> Pool:
    """Stripes are the sensor's, so once one scene has them, every scene is searched."""
    members = {member.scene: member for member in pool.members}

    @cache
    def view(scene: Scene) -> Scene:
        with reading(members[scene].given):
            return destriped(scene, members[scene].bands, each)

    def corrected(member: Member, size: int) -> Member:
        if (scene := view(member.scene)) is member.scene:
            return member
        with reading(member.given):
            return Member(scene, member.bands, survey(scene, size, each), member.given)

    if not any(striped_axes(m.scene, m.bands, m.seen) and view(m.scene) is not m.scene for m in pool.judged):
        return pool
    sizes = shares(list(members), survey_size(members))
    return replace(pool, members=list(map(corrected, pool.members, sizes)), striped=True)
