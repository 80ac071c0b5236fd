"""PyInstaller runs this for a program that imports nforest."""

from nforest.pyinstaller import ON_DEMAND, hook  # noqa: F401

excludedimports = list(ON_DEMAND)
