"""The QGIS plugin. It runs in QGIS's Python, 3.9 or later, which has neither hsitools nor its dependencies.

So imports within it are relative. `command`, `catalogue` and `program` need no QGIS either.
"""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    from .provider import Plugin

    return Plugin()
