"""Augmentation: how a scene differs from its photo in geometry and appearance, and its starts."""
