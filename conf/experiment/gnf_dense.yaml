# @package _global_
# Dense against sparse projection (GNF, Table 3).
defaults: [gnf_reduced, _self_]

model:
  sparsity: 0.0
