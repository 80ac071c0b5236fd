"""From a start to a shape: patches, descriptors, stages, the confidence head and the refiner."""
