# @package _global_
# The 51-point half of the inter-pupil table (GNF, Table 1). gnf_reduced is its 68-point half.
defaults: [gnf_reduced, _self_]

data:
  points: inner
