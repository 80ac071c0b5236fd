"""A second family of model, for things whose parts move on their own, or come and go."""
