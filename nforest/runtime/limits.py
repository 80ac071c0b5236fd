"""The largest inputs that nforest accepts. Past one, it refuses before it does any work."""

IMAGE_PIXELS = 500_000_000
LANDMARKS = 2_000
BOXES = 100_000
COORDINATE = 10_000_000
BOX_OVER_IMAGE = 20  # times the longer side, for a box of over SMALL_BOX pixels
SMALL_BOX = 500_000
LABEL_BYTES = 1 << 30
NESTING = 64
MODEL_BYTES = 2 << 30
MODEL_ARRAYS = 4_096
HEADER_BYTES = 4 << 20
STAGES = 64
TREE_DEPTH = 16
UNITS = 4_096
DOMAINS = 64
PATCH_RADIUS = 1_536
