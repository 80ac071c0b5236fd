"""A whole run: its inputs, its folder, its folds and its figures."""
