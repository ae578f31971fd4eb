"""Synthetic scenes and the plugin conformance checks."""
