"""Batched torch twins of the runtime, which draw training samples on a GPU."""
