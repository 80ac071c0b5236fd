"""PyInstaller runs this before it looks for nforest."""

from nforest.pyinstaller import pre_find_module_path  # noqa: F401
