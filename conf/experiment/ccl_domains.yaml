# @package _global_
# A sweep over the number of domains, K.
defaults: [ccl_reduced, _self_]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.domains: 1,4,16,64
