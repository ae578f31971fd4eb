"""`hsitools.run` in a process of its own, which can be stopped, and keeps torch out of the page's."""

from __future__ import annotations

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from hsitools.errors import HsiError

GRACE = 10
"""Seconds that a run has to clean up after itself."""


class Run:
    def __init__(self, folder: Path, method: str, scene: Any, options: dict[str, Any]) -> None:
        import cloudpickle

        try:
            self._request = cloudpickle.dumps((method, scene, options))
        except (pickle.PicklingError, TypeError) as error:
            raise HsiError(
                f"The cube cannot be sent to another process ({error}). View its file, or `cube.compute()`."
            ) from error
        self.method, self.started, self.stopped = method, time.monotonic(), False
        # With -P, no file of the working folder is taken for a module.
        command = [sys.executable, "-P", "-c", f"from {__name__} import work; work()"]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe)

    def result(self) -> dict[str, Any]:
        """Wait for what `hsitools.run` returns."""
        output, errors = self._process.communicate(self._request)
        if self._process.returncode:
            last = errors.decode(errors="replace").strip().rpartition("\n")[2]
            reason = last or f"status {self._process.returncode}"
            raise HsiError(
                f"{self.method} was stopped." if self.stopped else f"{self.method} failed: {reason}"
            )
        reply = json.loads(output.splitlines()[-1])
        if "error" in reply:
            raise HsiError(reply["error"])
        return reply["result"]

    def stop(self) -> None:
        self.stopped = True
        self._process.send_signal(signal.SIGTERM if os.name == "nt" else signal.SIGINT)
        try:
            self._process.wait(GRACE)
        except subprocess.TimeoutExpired:
            self._process.kill()


def work() -> None:
    """The other process: a request on its standard input, and the reply on its standard output."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    method, scene, options = pickle.load(sys.stdin.buffer)
    from hsitools.jobs.run import run

    try:
        with redirect_stdout(sys.stderr):
            reply: dict[str, Any] = {"result": run(method, scene, **options)}
    except (HsiError, OSError) as error:
        reply = {"error": str(error)}
    print(json.dumps(reply))
