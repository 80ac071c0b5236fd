"""Train a refiner: its patches, its network, how far it reaches, and its calibration."""
