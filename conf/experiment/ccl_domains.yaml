# @package _global_
# A sweep over the number of domains, K. Under 8, none is for roll: pass augment.rolled=0 for those,
# as benchmarks/claims.py does.
defaults: [ccl_reduced, _self_]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.domains: 1,4,16,64
