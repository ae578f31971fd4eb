"""The command, and what it may and may not replace."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hsitools
from hsitools import HsiError
from hsitools.testing import synthetic_scene

OUTPUTS = ["out.tif", "out.hdr", "out.zarr"]


def contents():
    return {str(file): file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.fixture
def values(scene_of, counts):
    """Those of in.tif."""
    hsitools.convert(scene_of(values := counts(6, 7, 3)), "in.tif")
    return values


def test_the_command_says_what_it_wrote(cli, values, opened):
    line = cli("convert in.tif -o in.hdr --nodata 7").stdout
    assert line == "Wrote in.img and in.hdr: 7 × 6 pixels, 3 bands of int16, nodata 7 (ENVI, BIP)\n"
    assert opened("in.tif")[0].nodata is None
    (cube,) = cli("convert in.hdr -o new/out.zarr --bands 2- --json")["cubes"]
    assert (cube["files"], cube["compress"], cube["bands"]) == ([str(Path("new/out.zarr"))], "zstd", 2)
    assert not cli("convert new/out.zarr -o out.bsq.hdr --workers 1 -q").output
    np.testing.assert_array_equal(np.fromfile("out.bsq", "<i2"), values[..., 1:].transpose(2, 0, 1).ravel())


def test_what_a_file_lacks_is_written_into_the_copy(cli, values, opened):
    np.save("bare.npy", values)
    Path("centres.txt").write_text("450 550 650")
    cli("convert bare.npy -o out.tif --variable y,x,band --scale 0.01 --band-centres centres.txt")
    scene = opened("out.tif")[0]
    assert (scene.scale.tolist(), scene.wavelengths.tolist()) == ([0.01] * 3, [450, 550, 650])


def test_several_scenes_go_into_a_folder(cli, values, opened):
    cli("convert in.tif -o two.zarr --bands 1-2")
    assert "Add --stack" in cli("convert in.tif two.zarr -o out.tif", 2).output
    cli("convert in.tif two.zarr -o cubes --format hdr")
    np.testing.assert_array_equal(opened("cubes/two.hdr")[1], values[..., :2])
    np.testing.assert_array_equal(opened("cubes/in.hdr")[1], values)
    assert "would both be written as in" in cli("convert in.tif cubes/in.hdr -o more/", 1).output
    assert "in.tif is an input" in cli("convert two.zarr in.tif -o . --overwrite", 1).output
    assert not Path("two.tif").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o s3://bucket/out.tif", "give a local path"),
        ("-o out.png", "end its name in .tif, .hdr or .zarr"),
        ("-o out.hdr --compress zstd", "ENVI takes none"),
        ("-o out.tif --compress lz4", "COG takes deflate or zstd or none"),
        ("-o out.tif --interleave bil", "is for ENVI files"),
        ("-o out.bsq --interleave bil", "takes bsq"),
        ("-o out.tif --format zarr", "Leave --format out"),
        ("-o out.tif --workers 0", "--workers"),
    ],
)
def test_options_that_cannot_be_followed_are_refused(cli, values, options, message):
    assert message in cli(f"convert in.tif {options}", 2).output


@pytest.mark.parametrize("output", OUTPUTS)
def test_no_input_is_replaced_and_no_other_file_unasked(cli, values, output):
    cli(f"convert in.tif -o {output}")
    before = contents()
    assert "exists" in cli(f"convert in.tif -o {output}", 1).output
    for role in (output, f"in.tif --white {output}", f"in.tif --clip {output}", f"in.tif {output} --stack"):
        assert "is an input" in cli(f"convert {role} -o {output} --overwrite", 1).output
    assert contents() == before


def test_other_files_of_the_same_stem_are_safe(cli, values):
    cli("convert in.tif -o scene.dat")
    Path("taken.img").write_text("something else")
    Path("notes.zarr").mkdir()
    before = contents()
    assert "scene.hdr is an input" in cli("convert scene.dat -o scene.img --overwrite", 1).output
    assert "also be the header of scene.dat" in cli("convert in.tif -o scene.hdr --overwrite", 1).output
    assert "taken.img exists" in cli("convert in.tif -o taken.hdr", 1).output
    assert "not a Zarr store" in cli("convert in.tif -o notes.zarr --overwrite", 1).output
    assert contents() == before


@pytest.mark.parametrize(
    ("output", "stale"),
    [
        ("out.tif", "out.tif.aux.xml"),
        ("out.tif", "out.tif.hdr"),
        ("out.hdr", "out.img.hdr"),
        ("out.zarr", "out.zarr/old"),
    ],
)
def test_what_described_the_old_file_goes_with_it(cli, values, output, stale):
    cli(f"convert in.tif -o {output}")
    Path(stale).write_text("stale")
    cli(f"convert in.tif -o {output} --overwrite")
    assert not Path(stale).exists()


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_failure_half_way_leaves_the_old_output(scene_of, counts, output):
    source = scene_of(counts(600, 300, 3), blocks=(256, 256), compressed=True)
    hsitools.convert(source, output)
    before, names = contents(), set(Path().iterdir())

    def read(window):
        if window.bottom == 600:
            raise HsiError("damaged")
        return source.read(window) + 1

    with pytest.raises(HsiError, match="damaged"):
        hsitools.convert(replace(source, read=read), output, overwrite=True)
    assert (contents(), set(Path().iterdir())) == (before, names)


@pytest.mark.parametrize("output", OUTPUTS)
def test_memory_does_not_follow_the_scene(scene_of, output, monkeypatch):
    monkeypatch.setattr("hsitools.io.rasters.envi.STRIP", 1 << 20)
    hsitools.convert(scene_of(np.ones((2, 2, 2))), f"first_{output}")
    values = np.broadcast_to(np.arange(8, dtype="i2"), (2048, 2048, 8))
    tracemalloc.start()
    hsitools.convert(scene_of(values), output, workers=2, compress=None if output == "out.hdr" else "zstd")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 5


def test_converting_needs_no_torch(values):
    code = "import sys, hsitools; hsitools.convert('in.tif', 'out.tif'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_options_for_a_model_are_refused_and_not_ignored():
    scene = synthetic_scene()
    with pytest.raises(hsitools.OptionError, match="resample"):
        hsitools.convert(scene.cube(), "copy.tif", resample=True)
    with pytest.raises(hsitools.OptionError, match="stripes"):
        hsitools.spectra(scene.cube(), scene.truth, keep_stripes=True)
