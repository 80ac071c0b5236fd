"""A stage's samples: augmented crops, passed through the frozen stages, and buffered."""
