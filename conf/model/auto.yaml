# The cascade of gnf.yaml, unless the labels call for heatmaps.yaml.
defaults:
  - gnf
  - _self_

kind: auto
# These are those of heatmaps.yaml. Setting one chooses heat maps.
length: null
width: null
pixels: null
