# @package _global_
# The composition through the QP against the paper's forest, a softmax and a classifier.
defaults: [ccl_reduced, _self_]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.composition: qp,grown,softmax,classifier
