# @package _global_
# Train and test on frontal faces alone.
defaults: [ccl_reduced, _self_]

data:
  yaw: [-30, 30]
