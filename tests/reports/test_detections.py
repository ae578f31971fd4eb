import re
from pathlib import Path

import numpy as np
import pytest

from hsitools.testing import synthetic_scene


@pytest.fixture
def scene():
    """Wider than the report's pictures, with targets between the pixels that those show."""
    scene = synthetic_scene(24, 900, 12)
    scene.values[:, :70] = -9999
    for (row, column), strength in {(5, 127): 3000, (5, 129): 2000, (11, 701): 1500}.items():
        scene.values[row, column, 3] += strength
    scene.write("scene.tif")
    return scene


def test_the_top_detections_are_listed_once_with_their_places(cli, scene):
    cli("run rx scene.tif --tile-size 64 --report page.html")
    table = Path("page.html").read_text("utf-8").split("Top detections: RX")[1].split("</table>")[0]
    rows = np.reshape(re.findall("<td>(.*?)</td>", table), (8, 6))
    assert rows[:2, 2:].tolist() == [
        ["5", "127", "403825.0", "5799835.0"],
        ["11", "701", "421045.0", "5799655.0"],
    ]
    assert "left: 14.17%; top: 22.92%" in table


def test_a_target_s_spectrum_is_drawn_and_its_name_stays_text(cli, scene):
    cells = [",".join(map(str, row)) for row in (scene.wavelengths, scene.values[5, 127])]
    Path("targets.csv").write_text(f"name,{cells[0]}\n<b>tarp,{cells[1]}")
    cli("run ace scene.tif --library targets.csv --report page.html")
    page = Path("page.html").read_text("utf-8")
    assert "Top detections: &lt;b&gt;tarp" in page
    target, first = (
        re.search(f'"{color}" stroke-width="1.2" d="(.*?)"', page)[1] for color in ("#175cd3", "#d92d20")
    )
    assert target == first


def test_other_values_have_no_detections(cli, scene):
    cli("run pca scene.tif --components 1 --report page.html")
    assert "Top detections" not in Path("page.html").read_text("utf-8")
