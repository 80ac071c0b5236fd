"""Label photos with another model, so that an nforest model can learn from it."""
