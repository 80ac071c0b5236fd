# @package _global_
# Plain LBF: regression forests grown on positives alone. With no visibility to score, the
# composition sees each landmark's predicted offset along x.
defaults: [ccl_reduced, _self_]

model:
  visibility: false
