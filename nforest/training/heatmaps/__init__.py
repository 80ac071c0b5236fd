"""Train a heat-map model: read how the animal lies, draw crops, fit the network, and calibrate."""
