"""`hsitools.view`."""

from __future__ import annotations

import atexit
import logging
import sys
import threading
import webbrowser
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from hsitools.errors import HsiError

if TYPE_CHECKING:
    from pathlib import Path

    from hsitools.view.session import Session


class Viewer:
    """A page that is being served at `url`. It shows itself in a notebook, and is a context manager."""

    def __init__(self, session: Session, port: int) -> None:
        from hsitools.view.page.page import build_page
        from hsitools.view.server import Server

        self._session, self._closed = session, threading.Event()
        self._server = Server(partial(build_page, session), port)
        self.url = self._server.url
        atexit.register(self.close)

    def wait(self) -> None:
        """Go on serving until Ctrl-C, or until another thread calls `close`."""
        try:
            # Windows does not interrupt a wait that has no end.
            while not self._closed.wait(0.5):
                pass
        except KeyboardInterrupt:
            self.close()

    def close(self) -> list[Path]:
        """Stop serving. Work that is unsaved goes to new files in the working folder, which are returned."""
        from hsitools.view.saving import rescue

        if self._closed.is_set():
            return []
        self._closed.set()
        atexit.unregister(self.close)
        self._server.close()
        self._session.close()
        written = []
        with self._session.folder.lock:
            for path in rescue(self._session):
                logging.getLogger("hsitools").warning(f"Work that was not saved is in {path}.")
                written.append(path)
        return written

    def __enter__(self) -> Viewer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<hsitools viewer at {self.url}>"

    def _repr_html_(self) -> str:
        return (
            f'<iframe src="{self.url}" style="width:100%;height:820px;border:1px solid #d5dae1"></iframe>'
            f'<a href="{self.url}" target="_blank" rel="noreferrer">Open in a tab of its own</a>'
        )


def view(
    scene: Any,
    map: Any = None,
    library: Any = None,
    *,
    port: int = 0,
    browser: bool | None = None,
    **options: Any,
) -> Viewer:
    """Serve a page in which to look at a scene, name a map's classes, draw polygons and train.

    This returns at once. In a script, call `wait()` on the result. Files are saved in the current folder.

    Args:
        scene: A path, a cube, or any DataArray with bands.
        map: A map of classes or a raster of values to lay on top, on any grid: a path or a DataArray.
        library: A spectral library in which to find the best matches of pixels and classes.
        port: The port to listen on, at 127.0.0.1. By default any that is free.
        browser: Whether to open the page in the web browser. By default yes, except in a notebook.
        **options: Input options for the scene, as for `open_cube`. Training gets them too.
    """
    if not find_spec("bokeh"):
        raise HsiError("The viewer needs Bokeh: pip install 'bokeh>=3.9'")
    from hsitools.view.session import Session

    viewer = Viewer(Session(scene, map, library, **options), port)
    if browser or (browser is None and "ipykernel" not in sys.modules):
        # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[viewer.url], daemon=True).start()
    return viewer
