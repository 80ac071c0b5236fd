# @package _global_
# Plain regression forests, and scores that know nothing of hidden points.
defaults: [ccl_reduced, _self_]

model:
  visibility: false
