"""PyInstaller runs this before it looks for ccl."""

from nforest.pyinstaller import pre_find_module_path  # noqa: F401
