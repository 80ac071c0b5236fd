"""PyInstaller runs this before it looks for nforest."""

from nforest.freezing import pre_find_module_path  # noqa: F401
