"""Settings: their types and ranges, and the devices and processes that they ask for."""
