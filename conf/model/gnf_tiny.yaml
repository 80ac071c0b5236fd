# For the least time and the smallest file.
defaults:
  - gnf
  - _self_

stages:
  - {zoom: 26, outputs: 16, parametric: true, width: 0.8}
  - {zoom: 40, outputs: 28, parametric: true}
  - {zoom: 58, outputs: 40}
  - {zoom: 76, outputs: 56}
judge: {zoom: 36, outputs: 12, width: 0.6, effort: 0.4, cells: 2}
cells: 3
units: 112
shape_context: 16
trees: 32
steps: 3000
