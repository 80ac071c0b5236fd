"""Train compositional cascades in nforest's stage loop."""
