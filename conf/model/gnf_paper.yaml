# The paper's form: constant Gaussian leaves, one output a tree, its expected-error loss, tanh
# units and truncated single weights. Its own sizes make a model of about a gigabyte:
#   model.units=500 model.depth=8 model.trees=25
defaults:
  - gnf
  - _self_

stages:
  - {zoom: 32, outputs: 20, parametric: true}
  - {zoom: 48, outputs: 20, parametric: true}
  - {zoom: 64, outputs: 20, parametric: true}
  - {zoom: 88, width: 0.2}  # explicit: trees for each coordinate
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
