"""Samples: photos cut into tiles, drawn as scenes, passed through frozen stages, and buffered."""
