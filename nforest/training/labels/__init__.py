"""Labels: read and checked, as arrays of shapes, and the plan that fits the settings to them."""
