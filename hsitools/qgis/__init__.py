"""hsitools inside QGIS. The package `plugin` runs there; the modules beside it describe and pack it."""
