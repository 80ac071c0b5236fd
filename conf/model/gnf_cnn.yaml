# Learned features: two small convolutions train with the forest. It runs on numpy alone.
defaults:
  - gnf
  - _self_

stages:
  - {zoom: 26, outputs: 16, parametric: true, width: 0.67}
  - {zoom: 44, outputs: 32, parametric: true}
  - {zoom: 68, outputs: 56}
  - {zoom: 96, outputs: 96}
descriptor: convolutions
cells: 3
steps: 1500
batch: 96
reuse: 8
