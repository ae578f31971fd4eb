"""Scenes and training labels in, rasters out."""
