"""The `hsitools` program."""

import atexit
import gc
import io
import os
import sys

from hsitools.cli import main


def start() -> None:
    # Importing torch makes 300,000 long-lived objects. Searching them for garbage again and again,
    # and once more at exit, costs half a second.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # Windows gives pipes and files a code page, which has no room for most names, nor for Greek in the help.
    encoding = "utf-8" if os.name == "nt" and not os.environ.get("PYTHONIOENCODING") else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # There click also does the shell's work on patterns and variables. A program opts out with `--`.
    main(prog_name="hsitools", windows_expand_args="--" not in sys.argv)


if __name__ == "__main__":
    start()
