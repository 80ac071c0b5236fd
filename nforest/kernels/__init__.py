"""numba twins of the runtime's hot loops. They check no bounds: the runtime's records do."""
