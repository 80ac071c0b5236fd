# @package _global_
# The paper's constant leaves and their loss, against our learned leaves and linear path together.
defaults: [gnf_reduced, _self_]

model:
  leaves: constant
  trees: 5  # for each output
  depth: 4
  linear: false
  tree_dropout: 0.0
