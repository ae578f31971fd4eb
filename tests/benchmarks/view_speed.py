"""How soon `hsitools view` answers, in Chromium.

python tests/benchmarks/view_speed.py [SCENE] [--map MAP] [--library LIB] [--repeats N]

By default it views the large scene with a k-means map. The scene is first read into the page cache.
The browser's own clock runs from the page's opening, or from the mouse's last event, to the frame that
follows the complete picture. Each repeat starts a new server and a new browser. Run it on Linux.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import scenes
from measure import reading_time
from playwright.sync_api import sync_playwright

import hsitools

SCREEN = {"width": 1920, "height": 1080}
WATCH = """
const found = {}, model = name => found[name] ??= window.Bokeh?.documents?.[0]?.get_model_by_name(name)
for (const kind of ["pointerup", "wheel"])
    addEventListener(kind, event => window.acted = event.timeStamp, {capture: true})
window.whenDrawn = test => new Promise(done => {
    const look = () => test() ? requestAnimationFrame(() => setTimeout(() => done(performance.now())))
                              : setTimeout(look, 5)
    look()
})
// Whether a picture covers all of the scene that is in view, finely enough.
const sharp = (name, width, height) => {
    const plot = model("canvas"), {x, y, dw, dh, step, complete} = model(name).data
    const [left, right] = [plot.x_range.start, plot.x_range.end]
    const [top, bottom] = [plot.y_range.start, plot.y_range.end].sort((a, b) => a - b)
    return complete[0] && step[0] <= Math.max(1, 1.5 * (right - left) / plot.inner_width)
        && x[0] <= Math.max(left, 0) && x[0] + dw[0] >= Math.min(right, width)
        && y[0] <= Math.max(top, 0) && y[0] + dh[0] >= Math.min(bottom, height)
}
window.finished = ([names, width, height]) =>
    whenDrawn(() => model("canvas") && names.every(name => sharp(name, width, height)))
window.first = whenDrawn(() => ["backdrop", "scene"].some(name => model(name)?.data.image.length))
window.nextSpectrum = () => {
    const before = model("curves").data
    window.spectrum = whenDrawn(() => model("curves").data !== before)
}
"""


class Figures:
    """For each kind of action, rows of its time and of the CPU time in the server and in the browser."""

    def __init__(self):
        self.rows, self.peaks, self.server = defaultdict(list), [], None

    def cpu(self):
        seconds = np.zeros(2)
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process == self.server or "chrom" in process.name():
                    seconds[int(process != self.server)] += sum(process.cpu_times()[:2])
        return seconds

    def rest(self):
        """Wait until the server and the browser are idle, as they are between a person's actions."""
        before = -1
        while (now := self.cpu().sum()) - before > 0.03:
            before = now
            time.sleep(0.4)
        self.start()

    def start(self):
        self.before = self.cpu()

    def add(self, name, seconds):
        self.rows[name].append([seconds, *(self.cpu() - self.before)])


def measure_once(playwright, arguments, figures):
    command = [sys.executable, "-m", "hsitools", "view", *arguments, "--no-browser"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport=SCREEN)
    page.set_default_timeout(600_000)
    page.add_init_script(WATCH)
    figures.rest()
    start = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            figures.server = psutil.Process(server.pid)
            url = server.stdout.readline().strip()
            figures.add("Command to address", time.perf_counter() - start)
            figures.start()
            page.goto(url, wait_until="commit")
            figures.add("First picture", page.evaluate("first") / 1000)
            size = map(int, re.match(r"(\d+) × (\d+)", page.inner_text("h1 + p")).groups())
            wanted = [["scene", *["layer"] * ("--map" in arguments)], *size]
            figures.add("First picture, sharp", page.evaluate("finished", wanted) / 1000)
            act(page, wanted, figures)
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
            figures.peaks.append(int(peak[1]) * 1024 / 1e9)
        finally:
            browser.close()
            server.terminate()


def act(page, wanted, figures):
    box = page.locator("#canvas").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def record(name, script, *given):
        figures.add(name, (page.evaluate(script, *given) - page.evaluate("acted")) / 1000)
        figures.rest()

    figures.rest()
    for offset in (-90, 0, 60, 120, -30):
        page.evaluate("nextSpectrum()")
        page.mouse.click(x + offset, y + offset)
        record("Spectrum", "spectrum")
    for turn in (-400, -400, -400, 240, 240):
        page.mouse.move(x, y)
        page.evaluate("window.span = Bokeh.documents[0].get_model_by_name('canvas').x_range.span")
        page.mouse.wheel(0, turn)
        page.wait_for_function("span != Bokeh.documents[0].get_model_by_name('canvas').x_range.span")
        record("Zoom", "finished", wanted)
        for sign in (1, -1):
            page.mouse.move(x - sign * 300, y - sign * 150)
            page.mouse.down()
            page.mouse.move(x + sign * 300, y + sign * 150, steps=3)
            figures.start()
            page.mouse.up()
            record("Pan", "finished", wanted)


@scenes.made("large-kmeans.tif")
def large_map(path):
    hsitools.run("kmeans", scenes.scene("large"), path, clusters=16, overwrite=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("scene", "--map", "--library"):
        parser.add_argument(name, nargs="?", type=lambda path: str(Path(path).absolute()))
    parser.add_argument("--repeats", type=int, default=3)
    given, figures = vars(parser.parse_args()), Figures()
    if not given["scene"]:
        given |= {"scene": str(scenes.scene("large")), "map": given["map"] or str(large_map())}
    options = [part for key in ("map", "library") if given[key] for part in (f"--{key}", given[key])]
    with sync_playwright() as playwright:
        for _ in range(given["repeats"]):
            reading_time(given["scene"])
            measure_once(playwright, [given["scene"], *options], figures)
    print("Seconds: the median, and in brackets the most.\n")
    print("| | Time | CPU of the server | CPU of the browser | Count |\n|---|---|---|---|---|")
    for name, rows in figures.rows.items():
        cells = [f"{np.median(column):.2f} ({column.max():.2f})" for column in np.transpose(rows)]
        print(f"| {name} | {' | '.join(cells)} | {len(rows)} |")
    print(f"\nPeak memory of the server: {max(figures.peaks):.2f} GB")


if __name__ == "__main__":
    main()
