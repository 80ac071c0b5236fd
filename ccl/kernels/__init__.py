"""numba twins of `ccl.runtime`, and the loops that grow and fit its pixel features."""
