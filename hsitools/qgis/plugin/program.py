"""Runs hsitools in its own Python environment, out of reach of QGIS's."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO

from .command import Failure

FILE = "program.json"
# What tells a program where its Python, libraries and data are. QGIS's launchers point these at its own.
INSTALLATION = re.compile(
    r"PATH|PYTHON\w*|__PYVENV_LAUNCHER__|VIRTUAL_ENV|CONDA_PREFIX|LD_LIBRARY_PATH|LD_PRELOAD|DYLD_\w+|QT_\w+"
    r"|GDAL_(DATA|DRIVER_PATH|PYTHON_DRIVER_PATH|PAM_PROXY_DIR)|PROJ_(LIB|DATA)|GEOTIFF_CSV|HDF5_PLUGIN_PATH"
)
MEND = (
    "In Settings > Options > Processing > Providers > hsitools, choose the Python that has hsitools. "
    "Or clear that setting, run `hsitools qgis-plugin` again and install the new zip."
)
GRACE = 3
"""Seconds in which a cancelled run may clear up."""


class Listener:
    """What a run says while it lasts."""

    def progress(self, description: str, percent: int) -> None: ...

    def warning(self, text: str) -> None: ...

    def remark(self, text: str) -> None: ...


@dataclass(frozen=True)
class Program:
    """`path` is a Python or the `hsitools` program, and `variables` are those of the shell that it suits."""

    path: str
    variables: dict[str, str]

    @classmethod
    def this_one(cls) -> Program:
        """The process that makes the plugin. No variable that might hold a password is recorded."""
        kept = [name for name in os.environ if INSTALLATION.fullmatch(name) or name.startswith("HSITOOLS_")]
        variables = {name: os.environ[name] for name in kept}
        if folders := variables.get("PYTHONPATH"):
            absolute = [str(Path(folder).absolute()) for folder in folders.split(os.pathsep)]
            variables["PYTHONPATH"] = os.pathsep.join(absolute)
        return cls(sys.executable, variables)

    @classmethod
    def load(cls, folder: Path, chosen: str = "") -> Program:
        """The one that made the plugin in `folder`, unless another is `chosen`."""
        recorded = cls(**json.loads((folder / FILE).read_bytes()))
        if chosen in ("", recorded.path):
            return recorded
        names = [name for name in recorded.variables if name == "PATH" or name.startswith("HSITOOLS_")]
        return cls(chosen, {name: recorded.variables[name] for name in names})

    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not INSTALLATION.fullmatch(name)}
        return {
            **self.variables,
            **inherited,
            "PATH": os.pathsep.join([str(Path(self.path).parent), self.variables.get("PATH", os.defpath)]),
            "PYTHONIOENCODING": "utf-8",
            "PYTHONUNBUFFERED": "1",
            "HSITOOLS_PROGRESS": "lines",
        }

    def run(
        self, arguments: Sequence[str], cancelled: Callable[[], bool], listener: Listener | None = None
    ) -> list[str] | None:
        """The lines of standard output, or None if it was cancelled."""
        listener, output, error, last = listener or Listener(), [], "", ""
        process = self._start(arguments)
        try:
            for stream, line in _lines(process, cancelled):
                if stream is process.stdout:
                    output.append(line)
                elif step := re.fullmatch(r"Progress: (\d+)% (.*)", line):
                    listener.progress(step[2], int(step[1]))
                elif line.startswith("Warning: "):
                    listener.warning(line.removeprefix("Warning: "))
                elif line.startswith("Error: "):
                    error = line.removeprefix("Error: ")
                elif line and not line.startswith(("Usage: hsitools", "Try 'hsitools")):
                    listener.remark(last := line)
        finally:
            if stopped := process.poll() is None:
                _stop(process)
        if stopped:
            return None
        if process.returncode == 0:
            return output
        for line in output:
            listener.remark(line)
        if re.search(r"No module named '?hsitools\b|Unknown option: -P", last):
            raise Failure(f"{self.path} does not have hsitools. {MEND}")
        raise Failure(error or f"{self.path} stopped with status {process.returncode}. {last}".strip())

    def _start(self, arguments: Sequence[str]) -> subprocess.Popen[bytes]:
        name = Path(self.path).name.lower()
        if name.endswith((".bat", ".cmd")):
            raise Failure(f"{self.path} is a batch file, whose shell would rewrite the arguments. {MEND}")
        # -P keeps the modules of the current folder out.
        words = [self.path, *(["-P", "-m", "hsitools"] if name.startswith("python") else []), *arguments]
        try:
            return subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self.environment(),
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise Failure(f"Cannot start hsitools with {self.path}: {error.strerror}. {MEND}") from None


def _lines(
    process: subprocess.Popen[bytes], cancelled: Callable[[], bool]
) -> Iterator[tuple[IO[bytes], str]]:
    """Each line with its stream, until the process has ended or is `cancelled`."""
    lines: SimpleQueue[tuple[IO[bytes], str]] = SimpleQueue()

    def read(stream: IO[bytes]) -> None:
        # Closed here: in another thread that would wait for this read, and so for any process that is left.
        with stream:
            for line in stream:
                lines.put((stream, line.decode(errors="replace").rstrip("\r\n")))
        process.wait()

    readers = [Thread(target=read, args=[stream], daemon=True) for stream in (process.stdout, process.stderr)]
    for reader in readers:
        reader.start()
    while (any(reader.is_alive() for reader in readers) or not lines.empty()) and not cancelled():
        with suppress(Empty):
            yield lines.get(timeout=0.05)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End the process, and all that it started. On Windows it is only a launcher of the real Python."""
    if sys.platform == "win32":
        taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        words = [str(taskkill), "/F", "/T", "/PID", str(process.pid)]
        subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW
        )
        process.kill()
    else:
        # macOS refuses to signal a group that has only just ended.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE)
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
