"""Whole jobs: what the commands do."""
