# For the least time and the smallest file.
defaults:
  - gnf
  - _self_

stages:
  - {zoom: 26, outputs: 16, parametric: true, width: 0.8}
  - {zoom: 42, outputs: 32, parametric: true}
  - {zoom: 62, outputs: 56}
judge: {zoom: 28, outputs: 12, width: 0.6, effort: 0.4, cells: 2}
cells: 3
units: 128
shape_context: 16
trees: 32
steps: 3000
