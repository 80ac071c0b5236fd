# @package _global_
# The shipped face68-wide. Its labels have depth, and hidden points where a 3-D head projects them.
defaults:
  - face68
  - _self_

model:
  stages:
    - {zoom: 24, outputs: 16, parametric: true, effort: 0.9, anchors: 36, sparsity: 0.93}
    - {zoom: 32, outputs: 24, parametric: true, anchors: 44, sparsity: 0.94}
    - {zoom: 44, outputs: 40, parametric: true, anchors: 52, sparsity: 0.95}
    - {zoom: 58, outputs: 64, anchors: 56, sparsity: 0.95}
    - {zoom: 78, outputs: 80}
  units: 640
  steps: 3000
augment:
  turned: 0.6
  yaw: 70
  pitch: 18
  hidden_points: projected
  loose: 0.15
  occluded: 0.3
data:
  validation: 0.02
