# Spends dlib's time on accuracy: wider stages, more of them, and a second fit on the mirror image.
defaults:
  - gnf
  - _self_

stages:
  - {zoom: 26, outputs: 20, parametric: true, width: 0.6, effort: 0.6}
  - {zoom: 40, outputs: 36, parametric: true, width: 0.8, effort: 0.8}
  - {zoom: 54, outputs: 64}
  - {zoom: 70, outputs: 96}
  - {zoom: 88, outputs: 112}
  - {zoom: 106, outputs: 128}
  - {zoom: 128, outputs: 136, effort: 0.8}
judge: {zoom: 48, outputs: 32, width: 0.3, effort: 0.5, cells: 3}
units: 320
sparsity: 0.93
steps: 3400
learning_rate: 0.005
mirrored: true
