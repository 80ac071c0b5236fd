"""Endless training scenes from a fixed set of photos."""
