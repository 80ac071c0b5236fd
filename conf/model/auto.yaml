# The cascade of gnf.yaml, unless the labels call for heatmaps.yaml.
defaults:
  - gnf
  - _self_

kind: auto
