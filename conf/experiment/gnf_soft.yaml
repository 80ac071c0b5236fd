# @package _global_
# Soft against greedy routing: splits stay soft in training, as in the paper. metrics.json has each
# stage's error under both routings.
defaults: [gnf_reduced, _self_]

model:
  anneal: false
