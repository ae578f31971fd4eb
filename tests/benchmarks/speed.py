"""Times every method and command beside its peer, as Markdown tables.

    python tests/benchmarks/speed.py [--repeats N] [--device DEVICE] [--only WORD ...] [TABLE ...]

Whole processes, start-up and fit included, with an empty feature cache and the scene in the page cache.
All the tables take over an hour on two cores, and 45 GB in HSITOOLS_BENCHMARK_DIR. Run nothing else.
"""

import argparse
import shutil
import subprocess
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import scenes
from measure import Bench, evict, reading_time

import hsitools
from hsitools.errors import flag

SCRIPT = ("kmeans",)
ONLY, OTHER = [], None


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def scene(size):
    return scenes.sample() if size == "sample" else scenes.scene(size)


def chosen(names):
    return [name for name in names if not ONLY or any(word in name.split() for word in ONLY)]


def ratio(slow, fast):
    return f"{slow.seconds / fast.seconds:.{2 if slow.seconds < 3 * fast.seconds else 1}f}"


def cases():
    """For each row, its method's keywords and its peer."""
    train, traits, library = scenes.ten_percent("train"), scenes.traits(), scenes.library
    return {
        **dict.fromkeys(["kmeans", "fcm", "fcmms", "edfcc", "autocluster"], ({}, SCRIPT)),
        **dict.fromkeys(["svm", "forest"], ({"labels": train}, ("forest", train))),
        "svm --spatial": ({"labels": train, "spatial": True}, ("forest", train)),
        "sam 1,000": ({"library": library(1000)}, ("angles", library(1000))),
        "sam 7,000": ({"library": library(7000)}, ("angles", library(7000))),
        "unmix": ({"library": library(6)}, ("nnls", library(6))),
        "unmix -k 6": ({"clusters": 6}, ("nnls", library(6))),
        **dict.fromkeys(["rx", "anomaly"], ({}, ("rx",))),
        "ace": ({"library": library(2)}, ("ace", library(2))),
        **dict.fromkeys(["gpr", "plsr"], ({"labels": traits}, ("plsr", traits))),
        "index": ({}, ("ndvi",)),
        "pca": ({}, ("pca",)),
        "mnf": ({}, ("mnf",)),
    }


def run(bench, name, keywords, path, **how):
    words = [[flag(key)] if value is True else [flag(key), value] for key, value in keywords.items()]
    return bench.command("run", name.split()[0], path, *sum(words, []), "-o", "map.tif", **how)  # noqa: RUF017


def in_python(bench, name, keywords, path):
    """Through xarray: `open_cube`, `fit`, `predict` and `write_map`."""
    plain = {key: str(value) if isinstance(value, Path) else value for key, value in keywords.items()}
    return bench.python(
        f"cube = hsitools.open_cube({str(path)!r}); "
        f"model = hsitools.fit({name.split()[0]!r}, cube, device={bench.device!r}, **{plain}); "
        "hsitools.write_map(model.predict(cube), 'python.tif', overwrite=True)",
        warm=[path],
    )


def methods(bench):
    """On the sample and the tenth."""
    columns = ("Python", "peer", "× the peer")
    header("method", "peer", "sample", *columns, "tenth", *columns)
    peer = cache(lambda path, name, *more: bench.peer(name, path, *more))
    for name in chosen(cases()):
        (keywords, rival), cells = cases()[name], []
        for path in map(scene, ("sample", "tenth")):
            ours, theirs = run(bench, name, keywords, path), peer(path, *rival)
            python = in_python(bench, name, keywords, path)
            cells += [ours, f"{python.seconds:.1f} s", theirs, ratio(theirs, ours)]
        row(f"`{name}`", f"`{rival[0]}`", *cells)


def large(bench):
    """The peers that are slow, or that hold the scene in memory, are left to the tenth."""
    header("method", "command", "Python", "peer", "× the peer")
    path, peer = scene("large"), cache(lambda name: bench.peer(name, scene("large")))
    for name in chosen(cases()):
        keywords, rival = cases()[name]
        ours, more = run(bench, name, keywords, path), [""] * 3
        if rival in (SCRIPT, ("ndvi",)):
            python = in_python(bench, name, keywords, path)
            more = [f"{python.seconds:.1f} s", theirs := peer(*rival), ratio(theirs, ours)]
        row(f"`{name}`", ours, *more)


def versions(bench):
    """In turn with the `hsitools` of another version, which --other names."""
    header("method", "input", "the other version", "this one", "× as fast")

    def compare(name, title, work):
        runs = [[work(program=OTHER, repeats=1), work(repeats=1)] for _ in range(bench.repeats)]
        theirs, ours = (sorted(timings)[bench.repeats // 2] for timings in zip(*runs, strict=True))
        row(f"`{name}`", title, theirs, ours, ratio(theirs, ours))

    for name in chosen(["kmeans", "fcmms", "edfcc", "autocluster", "svm"]):
        compare(name, "large", partial(run, bench, name, cases()[name][0], scene("large")))
    for name in chosen(["kmeans campaign"]):
        small = sorted(scenes.small_scenes().parent.glob("*.tif"))

        def campaign(small=small, **how):
            shutil.rmtree(bench.folder / "out", ignore_errors=True)
            return bench.command("run", "kmeans", *small, "-o", "out", **how)

        compare(name.split()[0], "200 scenes of 128 × 128", campaign)


def fcn(bench):
    header("scene", "options", "command")
    for size in chosen(["sample", "tenth", "large"]):
        path, more = scene(size), [] if size == "sample" else ["--no-validate"]
        labels = scenes.ten_percent("train") if more else path.with_name("training.gpkg")
        row(size, " ".join(more), bench.command("run", "fcn8s-ssae", path, "--labels", labels, *more))


def layouts(bench):
    header("the large scene as", "`kmeans`", "× tiled")
    kinds = ["strips", "planes", "bsq", "bil", "bip", "swapped", "nc", "zarr", "mat"]
    for kind in chosen(kinds):
        path = (scenes.container if kind in ("nc", "zarr", "mat") else scenes.layout)("large", kind)
        subprocess.run(["sync"], check=True)
        timing = run(bench, "kmeans", {}, path, warm=list(filter(Path.is_file, path.rglob("*"))))
        scenes.discard(path)
        row(kind, timing, ratio(timing, run(bench, "kmeans", {}, scene("large"))))


def untuned(bench):
    header("input", "the script", "`kmeans`", "× the script", "`edfcc`", "× the script")
    inputs = {
        "8 bands": (scenes.eight_bands, 16),
        "ZSTD COG": (scenes.zstd_cog, 16),
        "100 clusters": (partial(scene, "tenth"), 100),
        "flight line": (scenes.flight_line, 16),
    }
    for name in chosen(inputs):
        path, count = inputs[name][0](), inputs[name][1]
        # The script reads the flight line a row at a time, for seven minutes.
        peer = None if name == "flight line" else bench.peer("kmeans", path, count, repeats=1)
        timings = [run(bench, method, {"clusters": count}, path) for method in ("kmeans", "edfcc")]
        row(name, peer or "", *(cell for t in timings for cell in (t, ratio(peer, t) if peer else "")))


def campaigns(bench):
    """`apply` with an edfcc model."""
    header("input", "command", "million pixels a second")

    def show(name, pixels, *arguments, **how):
        timing = bench.command("apply", "map.model", *arguments, **how)
        row(name, timing, pixels / timing.seconds / 1e6)

    bench.command("run", "edfcc", large := scene("large"), "-o", "map.tif", repeats=1)
    show("the large scene", 4096**2, large, "-o", "one.tif")
    show(
        "50 hard links to the tenth",
        50 * 1296**2,
        *sorted(scenes.links().parent.glob("*.tif")),
        "-o",
        "out",
        repeats=1,
    )
    show(
        "a VRT of ten large scenes",
        10 * 4096**2,
        scenes.ten_large(),
        "-o",
        "ten.tif",
        repeats=1,
        warm=[large],
    )


def cluster(bench):
    """`apply` with an edfcc model, on the large scene."""
    from distributed import LocalCluster

    header("where", "command", "share of the local rate")
    bench.command("run", "edfcc", large := scene("large"), "-o", "map.tif", repeats=1)
    line = ["apply", "map.model", large, "-o", "one.tif"]
    row("two local threads", local := bench.command(*line), "")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as workers:
        for name in ("two new one-thread workers", "those workers again"):
            timing = bench.command(*line, "--scheduler", workers.scheduler_address, repeats=1)
            row(name, timing, f"{local.seconds / timing.seconds:.0%}")


def commands(bench):
    """On the large scene and its k-means map."""
    header("work", "command", "Python, after imports")
    large, polygons = scene("large"), scenes.polygons(50_000)
    row("`--help`", bench.command("--help"), "")
    row("`run kmeans --report`", run(bench, "kmeans", {"report": "run.html"}, large), "")
    for line, call in (
        (f"info {large}", f"info({str(large)!r})"),
        ("legend map.tif -o legend.csv", "write_legend('map.tif', 'legend.csv', True)"),
        (
            "relabel map.tif legend.csv -o new.tif",
            "relabel('map.tif', 'legend.csv', output='new.tif', **new)",
        ),
        ("relabel map.tif --sieve 20 -o sieved.tif", "relabel('map.tif', output='s.tif', sieve=20, **new)"),
        ("vectorize sieved.tif -o map.gpkg", "vectorize('sieved.tif', 'map.gpkg', **new)"),
        ("evaluate map.tif sieved.tif", "evaluate('map.tif', 'sieved.tif')"),
        ("points map.tif -o points.gpkg", "points('map.tif', 'points.gpkg', **new)"),
        (
            f"report map.tif --scene {large} -o r.html",
            f"report('map.tif', 'r.html', scene={str(large)!r}, **new)",
        ),
        (f"spectra {large} --by {polygons} -o s.csv", f"spectra({str(large)!r}, by={str(polygons)!r})"),
    ):
        words = line.split() + ["--overwrite"] * (not line.startswith(("info", "evaluate")))
        name, warm = f"`{words[0]}{' --sieve 20' * ('--sieve' in words)}`", [large] * (str(large) in line)
        inside = bench.inside(f"hsitools.{call}", "new = {'overwrite': True}", warm=warm)
        row(name, bench.command(*words, warm=warm), f"{inside:.2f} s")


def convert(bench):
    """The tenth, beside gdal_translate to the same form. That is stopped after a minute."""
    cog = "-of COG -co BLOCKSIZE=256 -co RESAMPLING=NEAREST -co NUM_THREADS=ALL_CPUS -co COMPRESS="
    forms = {
        "ENVI BIP": ("cube.img", "--interleave bip", "-of ENVI -co INTERLEAVE=BIP"),
        "ENVI BSQ": ("cube.img", "--interleave bsq", "-of ENVI -co INTERLEAVE=BSQ"),
        "plain Zarr": ("cube.zarr", "--compress none", "-of Zarr"),
        "ZSTD Zarr": ("cube.zarr", "", "-of Zarr -co COMPRESS=ZSTD -co ZSTD_LEVEL=1"),
        "deflated COG": ("cube.tif", "", f"{cog}DEFLATE -co LEVEL=1 -co PREDICTOR=YES"),
    }
    header("output", "`convert`", "gdal_translate", "× as fast")
    # `timeout` exits with 124 when it stops a command.
    limited = "sh", "-c", 'timeout 60 "$@" || [ $? = 124 ]', "sh", "gdal_translate", "-q"
    for name in chosen(forms):
        (output, ours, theirs), path = forms[name], scene("tenth")
        product = Bench(1, "cpu").command("convert", path, "-o", output, *ours.split())
        subprocess.run(["sync"], check=True)
        peer = Bench(1, "cpu").time(*limited, *theirs.split(), path, output)
        over = "over " * (peer.seconds >= 60)
        row(name, product, f"{over}{peer}", over + ratio(peer, product))


def gpu(bench):
    """The large scene on CUDA, beside all of the same machine's cores. The FCN's weights are random."""
    large, tenth = scene("large"), scene("tenth")
    evict(large)
    from_disk, reading = reading_time(large), sorted(reading_time(large) for _ in range(3))[1]
    print(f"Reading takes {reading:.2f} s from the page cache, and {from_disk:.2f} s from the disk.\n")
    columns = ("mapping alone, s", "million pixels a second", "share of the read rate", "the same, from disk")
    header("method", "command", *columns, "CPU: mapping alone, s", "pixels that agree")

    def mapping(device, then="pass", **how):
        """A first map of the tenth starts CUDA and loads the weights."""
        call = f"hsitools.apply('map.model', {{!r}}, '{device}.tif', overwrite=True, device={device!r})"
        return bench.inside(call.format(str(large)), f"{call.format(str(tenth))}; {then}", **how)

    fcn = ["--labels", scenes.ten_percent("train"), "--weights", scenes.random_vgg(), "--no-validate"]
    for method, *more in (["kmeans"], ["edfcc"], ["fcmms"], ["autocluster"], ["fcn8s-ssae", *fcn]):
        whole = bench.command("run", method, large, *more, "-o", "map.tif", device="cuda", repeats=1)
        seconds, on_cpu, disk = mapping("cuda"), mapping("cpu", repeats=1), ""
        if method in ("edfcc", "fcmms"):
            cold = mapping("cuda", f"import measure; measure.evict({str(large)!r})", repeats=1)
            disk = f"{from_disk / cold:.0%}"
        same = np.equal(*(scenes.read(bench.folder / f"{device}.tif")[0] for device in ("cpu", "cuda")))
        rates = f"{4096**2 / seconds / 1e6:.1f}", f"{reading / seconds:.0%}", disk
        row(f"`{method}`", whole, seconds, *rates, on_cpu, f"{same.mean():.4%}")


ON_ANY_MACHINE = (methods, large, untuned, layouts, fcn, commands, convert, campaigns, cluster)
TABLES = {table.__name__: table for table in (*ON_ANY_MACHINE, versions, gpu)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+", default=[], help="Keep to the rows with one of these words.")
    parser.add_argument("--other", help="The hsitools program of another version, for the table `versions`.")
    arguments = parser.parse_args()
    ONLY, OTHER = arguments.only, arguments.other
    warnings.simplefilter("ignore")
    print(f"hsitools {hsitools.__version__}")
    for name in arguments.tables or [table.__name__ for table in ON_ANY_MACHINE]:
        print(f"\n## {name}\n")
        TABLES[name](Bench(arguments.repeats, arguments.device))
