# The paper's form: constant Gaussian leaves, one output a tree, its expected-error loss, tanh
# units and truncated single weights. experiment=gnf_paper_sizes has its far larger sizes.
defaults:
  - gnf
  - _self_

stages:
  - {zoom: 32, outputs: 20, parametric: true}
  - {zoom: 48, outputs: 20, parametric: true}
  - {zoom: 64, outputs: 20, parametric: true}
  - {zoom: 88, tree_share: 0.2}  # explicit: trees for each coordinate
units: 128
activation: tanh
sparsity: 0.9
truncation: weights
shape_context: 0
trees: 5  # for each output
depth: 5
leaves: constant
linear: false
anneal: false
steps: 1200
batch: 128
tree_dropout: 0.0
