# @package _global_
# A two-layer perceptron in the forest's place.
defaults: [gnf_reduced, _self_]

model:
  regressor: perceptron
