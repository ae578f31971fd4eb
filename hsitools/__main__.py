"""The `hsitools` program."""

import atexit
import gc

from hsitools.cli import main


def start() -> None:
    # Importing torch makes a million long-lived objects. Searching them for garbage again and again,
    # and once more at exit, costs half a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main(prog_name="hsitools")


if __name__ == "__main__":
    start()
