# @package _global_
# The shipped face68, for ten thousand faces or more. The other shipped models change this one.
# Many units with few blocks each, and few trees, are more exact than gnf's sizes at the same cost.
model:
  stages:
    - {zoom: 26, outputs: 16, parametric: true, width: 0.5, effort: 0.6, anchors: 24, sparsity: 0.9}
    - {zoom: 40, outputs: 32, parametric: true, width: 0.75, effort: 0.9, anchors: 40, sparsity: 0.94}
    - {zoom: 58, outputs: 64, effort: 1.1, anchors: 56, sparsity: 0.956}
    - {zoom: 78, outputs: 96, effort: 1.2}
    - {zoom: 100, outputs: 112, effort: 1.2}
  judge: {zoom: 48, outputs: 48, width: 0.5, effort: 0.7, cells: 3, anchors: 48, sparsity: 0.906}
  units: 512
  sparsity: 0.961
  trees: 12
  selecting: 0.02
  steps: 5000
  reuse: 7
augment:
  starts: 3
  occluded: 0.35
  occluders: varied
  marks_hidden: true
