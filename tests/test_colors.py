import colorsys

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from hsitools import Legend
from hsitools.colors import SEEDS, cielab, class_colors, parse_color, rgb
from hsitools.cover_words import COVERS, usual_color


def hue(color):
    return 360 * colorsys.rgb_to_hsv(*rgb(color))[0]


@pytest.mark.parametrize(
    ("name", "like"),
    [
        *(("Deep WATER", "water"), ("open_water2", "water"), ("BareSoil", "soil"), ("Marshes", "wetland")),
        *(("Forest road", "road"), ("Cloud shadow", "shadow"), ("Grass-trees", "grass"), ("Forêt", "forest")),
        *(("Roads in forest", "road"), ("Red oak", "tree"), ("Red panel", "red"), ("Built-up", "urban")),
        ("Non-residential buildings", "urban"),
    ],
)
def test_a_name_is_read_by_its_words(name, like):
    assert usual_color(name) == usual_color(like) is not None


@pytest.mark.parametrize(
    "name",
    ["Watermelon", "Streetlight", "Seal", "Price", "Non-forest", "not water", "ice-free", "Cluster 3", ""],
)
def test_other_names_suggest_nothing(name):
    assert usual_color(name) is None


def test_classes_of_one_kind_share_a_hue_and_stay_apart():
    names = ["Lake", "River", "Sea", "Pond", "Oak", "Pine", "Birch", "Forest", "Grass"]
    colors = [entry.color for entry in Legend.build(range(1, 10), names).entries]
    assert all(190 < hue(color) < 240 for color in colors[:4])
    assert all(80 < hue(color) < 165 for color in colors[4:])
    assert colors[-1] == usual_color("grass")


@pytest.mark.parametrize("seed", range(8))
def test_any_names_get_colours_that_can_be_told_apart(seed):
    random = np.random.default_rng(seed)
    words = [*" ".join(COVERS.values()).split(), *["other"] * 20] if seed else ["forest"]
    colors = class_colors(random.choice(words, 30).tolist())
    assert pdist(cielab(np.array([rgb(color) for color in colors])) * (1.5, 1, 1)).min() >= 12


def test_given_and_stored_colours_stay():
    legend = Legend.build([2, 1], ["Water", "Forest"], ["#FF00FF", None])
    assert [entry.color for entry in legend.entries] == [usual_color("forest"), "#ff00ff"]
    assert Legend.from_json(legend.to_json()) == legend
    assert class_colors(["a", "b", "c"]) == list(SEEDS[:3])


def test_colours_are_read_as_programs_write_them():
    forms = [
        "#FF8000",
        "ff8000",
        "255,128,0",
        "255 128 0",
        "(255, 128, 0)",
        "rgb(255,128,0)",
        "255,128,0,255,rgb:1,0.5,0,1",
    ]
    assert {parse_color(form) for form in forms} == {"#ff8000"}
    assert {parse_color(form) for form in ("", "3", "0.25", "300,0,0", "water")} == {None}
