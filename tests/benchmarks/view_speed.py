"""How soon `hsitools view` answers, in Chromium.

python tests/benchmarks/view_speed.py SCENE [--map MAP] [--library LIB] [--repeats N]

The browser's own clock runs from the page's opening, or from the mouse's last event, to the frame that
follows the complete picture. Each repeat starts a new server and a new browser. Run it on Linux.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

SCREEN = {"width": 1920, "height": 1080}
WATCH = """
const model = name => window.Bokeh?.documents?.[0]?.get_model_by_name(name)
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


def settle(*processes):
    """Wait until the server and the browser are idle, as they are between a person's actions."""
    before = -1
    while (now := cpu_seconds(*processes)) - before > 0.03:
        before = now
        time.sleep(0.4)


def cpu_seconds(*processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def measure(playwright, arguments, figures):
    command = [sys.executable, "-m", "hsitools", "view", *arguments, "--no-browser"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport=SCREEN)
    page.set_default_timeout(600_000)
    page.add_init_script(WATCH)
    chromium = [child for child in psutil.Process().children(True) if "chrom" in child.name()]
    settle(*chromium)
    start = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            url = server.stdout.readline().strip()
            figures["Command to address, s"].append(time.perf_counter() - start)
            page.goto(url, wait_until="commit")
            figures["First picture, s"].append(page.evaluate("first") / 1000)
            size = map(int, re.match(r"(\d+) × (\d+)", page.inner_text("h1 + p")).groups())
            wanted = [["scene", *["layer"] * ("--map" in arguments)], *size]
            figures["Finished first picture, s"].append(page.evaluate("finished", wanted) / 1000)
            act(page, wanted, figures, lambda: settle(server, *filter(psutil.Process.is_running, chromium)))
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
            figures["Peak memory of the server, GB"].append(int(peak[1]) * 1024 / 1e9)
        finally:
            browser.close()
            server.terminate()


def act(page, wanted, figures, rest):
    box = page.locator("#canvas").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def record(name, script, *given):
        figures[f"{name}, s"].append((page.evaluate(script, *given) - page.evaluate("acted")) / 1000)
        rest()

    rest()
    for offset in (-90, 0, 60):
        page.evaluate("nextSpectrum()")
        page.mouse.click(x + offset, y + offset)
        record("Spectrum", "spectrum")
    for turn in (-400, -400, -400, 400, 400):
        page.mouse.move(x, y)
        page.evaluate("window.span = Bokeh.documents[0].get_model_by_name('canvas').x_range.span")
        page.mouse.wheel(0, turn * (1 if turn < 0 else 0.6))
        page.wait_for_function("span != Bokeh.documents[0].get_model_by_name('canvas').x_range.span")
        record("Zoom", "finished", wanted)
        for sign in (1, -1):
            page.mouse.move(x - sign * 300, y - sign * 150)
            page.mouse.down()
            page.mouse.move(x + sign * 300, y + sign * 150, steps=3)
            page.mouse.up()
            record("Pan", "finished", wanted)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("scene", "--map", "--library"):
        parser.add_argument(name, type=lambda path: str(Path(path).absolute()))
    parser.add_argument("--repeats", type=int, default=3)
    given, figures = vars(parser.parse_args()), defaultdict(list)
    options = [part for key in ("map", "library") if given[key] for part in (f"--{key}", given[key])]
    with sync_playwright() as playwright:
        for _ in range(given["repeats"]):
            measure(playwright, [given["scene"], *options], figures)
    print("| | Median | Most | Count |\n|---|---|---|---|")
    for name, values in figures.items():
        print(f"| {name} | {statistics.median(values):.2f} | {max(values):.2f} | {len(values)} |")


if __name__ == "__main__":
    main()
