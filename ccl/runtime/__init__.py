"""Frozen compositional cascades, on numpy alone."""
