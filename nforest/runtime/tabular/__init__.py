"""Frozen forests for rows of numbers, and for users' tables."""
