"""Every bundled method passes every check, and each check catches the fault that it is for."""

import pytest

from hsitools import testing
from hsitools.contract.registry import registry
from hsitools.testing import CHECKS, checks

BUNDLED = [
    m.name for plugin in registry().plugins if plugin.package.startswith("hsitools ") for m in plugin.methods
]
QUICK = {}

HOOK = """
from hsitools import Method, hookimpl
{heavy}

@hookimpl
def hsitools_methods():
    return [Method("faulty", "", "cluster", "faulty_fit:fit")]
"""

FIT = """
import numpy as np
import torch
from torch.nn.functional import avg_pool2d
from hsitools import NumpyStage, Stage
from hsitools.stages import Linear, Memberships, kmeans

state = {{}}

def blur(x):
    return avg_pool2d(x.permute(2, 0, 1), 5, 1, 2).permute(1, 2, 0)

class Step({base}):
    halo = {halo}

    def {function}(self, x, valid):
        return {output}

class Soft(Stage):
    def forward(self, x, valid):
        return x.softmax(-1)

class Loose(Soft):
    def probabilities(self, scores, x):
        return scores / 2

def fit(data, options):
    step = Step()
    {prepare}
    centres = kmeans(data.sample(3000, [step]), data.clusters)
    {finish}
    return [step, Memberships(centres=centres, fuzzifier=2.0){last}]
"""
SOUND = {
    "base": "Stage",
    "function": "forward",
    "halo": 2,
    "output": "blur(x)",
    "prepare": "",
    "finish": "",
    "last": "",
}


@pytest.fixture
def method(install, tmp_path, monkeypatch):
    def make(heavy="", **changes):
        install("faulty", HOOK.format(heavy=heavy))
        install("faulty_fit", FIT.format(**SOUND | changes))
        checks._kept_fit.cache_clear()
        return "faulty"

    return make


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_method_conforms(name):
    for check in CHECKS:
        check(name, **QUICK.get(name, {}))


def test_spatial_context_conforms():
    for check in CHECKS:
        check("kmeans", spatial_radius=4)


@pytest.mark.parametrize(
    "changes", [{}, {"base": "NumpyStage", "function": "compute", "output": "np.sqrt(x)"}]
)
def test_the_method_without_its_faults_conforms(method, changes):
    name = method(**changes)
    for check in CHECKS:
        check(name)


@pytest.mark.parametrize(
    ("check", "fault", "advice"),
    [
        ("tiling", {"halo": 1}, "Raise its `halo`"),
        ("tiling", {"halo": 0, "output": "x - x.mean((0, 1))"}, "every statistic"),
        ("tiling", {"output": "x.sub_(1)"}, "writes to its input"),
        ("nodata", {"output": "blur(x / x.sum(-1, keepdim=True))"}, "weight by `valid`"),
        ("seeding", {"finish": "centres += np.random.default_rng().random()"}, "data.seed"),
        ("save_and_load", {"prepare": "state['gain'] = 2", "output": "x * state['gain']"}, "globals"),
        ("save_and_load", {"prepare": "step.halo = 3"}, "after it was built"),
        (
            "cache",
            {"finish": "data.remember('a', lambda: [Linear(weight=centres.mul_(3), bias=centres[0])])"},
            "remember",
        ),
        ("devices", {"output": "x * torch.ones(24)"}, "device=x.device"),
        ("devices", {"output": "x @ torch.eye(24)"}, "device=x.device"),
        ("probabilities", {"last": ", Soft()"}, "second softmax"),
        ("probabilities", {"last": ", Loose()"}, "add up to 1"),
        ("light_init", {"heavy": "import torch"}, "imports torch"),
    ],
)
def test_a_check_catches_its_fault_and_says_how_to_mend_it(method, check, fault, advice):
    with pytest.raises(AssertionError, match=advice):
        getattr(testing, f"check_{check}")(method(**fault))


def test_an_option_may_be_a_list():
    testing.check_seeding("index", formula=["NDVI", "R800 / R670"])
