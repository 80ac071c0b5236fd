# @package _global_
# The composition through the QP against a softmax and a classifier, all on one soft forest; and the
# paper's grown forest against the same forest grown as a classifier.
defaults: [ccl_reduced, _self_]

model:
  grown_depth: 10
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.composition: qp,grown,softmax,classifier,posterior
