# @package _global_
# Wide poses from frontal 68-point photos. Hidden points are labelled where a 3-D model would
# project them, as in AFLW2000.
model:
  steps: 3600
augment:
  turned: 0.8
  yaw: 75
  pitch: 18
  hidden_points: projected
  loose: 0.1
