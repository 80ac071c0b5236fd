# @package _global_
# One single-domain model for each range of yaw. Each is tested on its own range, which gives it
# the true pose.
defaults: [ccl_reduced, _self_]

model:
  domains: 1
augment:
  rolled: 0.0
data:
  mirror: none
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.yaw: "[-180,-30],[-30,30],[30,180]"
