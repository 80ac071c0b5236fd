# @package _global_
# The baseline of CCL's ablations: ccl_paper with fewer stages, trees and samples.
defaults:
  - override /model: ccl_paper
  - _self_

model:
  stages: [{zoom: 20}, {zoom: 30}, {zoom: 44}, {zoom: 62}]
  judge: {effort: 0.1}
  local_trees: 10
  samples: 40000
  steps: 500
  qp_steps: 40
