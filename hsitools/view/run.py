"""`hsitools.run` in a process of its own, which can be stopped, and keeps torch out of the page's."""

from __future__ import annotations

import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hsitools.errors import HsiError

GRACE = 10
"""Seconds that a run has to clean up after itself."""
PROGRESS, REPLY = "Progress: ", "Reply: "


class Run:
    def __init__(self, folder: Path, method: str, scene: Any, options: dict[str, Any]) -> None:
        import cloudpickle

        try:
            self._request = cloudpickle.dumps((method, scene, options))
        except (pickle.PicklingError, TypeError) as error:
            raise HsiError(
                f"The cube cannot be sent to another process ({error}). View its file, or `cube.compute()`."
            ) from error
        self.method, self.progress, self.stopped = method, "", False
        # With -P, no file of the working folder is taken for a module.
        command = [sys.executable, "-P", "-c", f"from {__name__} import work; work()"]
        self._process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | {"HSITOOLS_PROGRESS": "lines", "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def result(self, advanced: Callable[[], None]) -> dict[str, Any]:
        """Wait for what `hsitools.run` returns. `advanced` is called whenever `progress` changes."""
        reply, last = None, ""
        with self._process as process:
            assert process.stdin and process.stdout
            # A process that has ended tells why.
            with suppress(OSError), process.stdin:
                process.stdin.write(self._request)
            for line in (raw.decode(errors="replace").strip() for raw in process.stdout):
                if line.startswith(REPLY):
                    reply = json.loads(line.removeprefix(REPLY))
                elif line.startswith(PROGRESS):
                    self.progress = line.removeprefix(PROGRESS)
                    advanced()
                elif line:
                    last = line
        if reply is None:
            reason = last or f"status {process.returncode}"
            raise HsiError(
                f"{self.method} was stopped." if self.stopped else f"{self.method} failed: {reason}"
            )
        if "error" in reply:
            raise HsiError(reply["error"])
        return reply["result"]

    def stop(self) -> None:
        self.stopped = True
        # Not SIGINT, which a process that was started in the background ignores until it has a handler.
        self._process.terminate()
        try:
            self._process.wait(GRACE)
        except subprocess.TimeoutExpired:
            self._process.kill()


def work() -> None:
    """The other process: a request on its standard input, and the reply on its standard output."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    method, scene, options = pickle.load(sys.stdin.buffer)
    from hsitools.jobs.run import run

    try:
        reply: dict[str, Any] = {"result": run(method, scene, progress=True, **options)}
    except (HsiError, OSError) as error:
        reply = {"error": str(error)}
    print(f"\n{REPLY}{json.dumps(reply)}")
