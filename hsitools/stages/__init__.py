"""Building blocks that methods share. Everything named here is part of the plugin contract."""

from hsitools.stages.linear import Linear
from hsitools.stages.pca import principal_axes

__all__ = ["Linear", "principal_axes"]
