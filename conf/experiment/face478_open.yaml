# @package _global_
# The shipped face478-open. Nearby points share descriptors, so it costs little more than 68 points.
defaults:
  - face68_open
  - _self_

model:
  stages:
    - {zoom: 28, outputs: 16, parametric: true, width: 0.5, effort: 0.6, anchors: 24, sparsity: 0.9}
    - {zoom: 44, outputs: 32, parametric: true, width: 0.75, effort: 0.9, anchors: 40, sparsity: 0.94}
    - {zoom: 64, outputs: 56, effort: 1.1, anchors: 64}
    - {zoom: 88, outputs: 80, effort: 1.2, anchors: 80}
    - {zoom: 116, outputs: 96, effort: 1.2, anchors: 88}
  shape_context: 32
augment:
  scale: 0.1
  shift: 0.06
  loose: 0.15
  hidden_points: projected
