# @package _global_
# Parametric against semi-parametric (GNF, Figure 2): the last stage is parametric too.
defaults: [gnf_reduced, _self_]

model:
  stages:
    - {zoom: 28, outputs: 20, parametric: true}
    - {zoom: 44, outputs: 20, parametric: true}
    - {zoom: 64, outputs: 20, parametric: true}
    - {zoom: 88, outputs: 20, parametric: true}
