"""`hsitools view`: a scene in the browser. `page` holds the widgets, and the other modules work without."""

import sys
from types import ModuleType

from hsitools.view.viewer import view


class _Callable(ModuleType):
    """Importing any module of this package binds the name `hsitools.view` to the package."""

    __call__ = staticmethod(view)


sys.modules[__name__].__class__ = _Callable
