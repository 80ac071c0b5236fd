# @package _global_
# Every domain runs in every stage.
defaults: [ccl_reduced, _self_]

model:
  exclusion: false
