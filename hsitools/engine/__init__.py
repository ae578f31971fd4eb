"""Streams any scene through any chain of stages."""
