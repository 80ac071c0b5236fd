# @package _global_
# Train and test on frontal faces alone. For the paper's protocol, which trains on all faces,
# read ccl_reduced's error at 0-30 degrees.
defaults: [ccl_reduced, _self_]

data:
  yaw: [-30, 30]
