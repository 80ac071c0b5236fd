# @package _global_
# The baseline of CCL's ablations: ccl_paper with fewer stages, trees and samples.
defaults:
  - override /model: ccl_paper
  - _self_

model:
  stages: [{zoom: 20}, {zoom: 32}, {zoom: 52}]
  judge: {effort: 0.1}
  local_trees: 10
  samples: 24000
  ridge: 1200
  domain_ridge: 1200
  steps: 250
  qp_steps: 24
