# @package _global_
# The paper's method, on pixel differences. Settings of GNF's regressor apply to its confidence head alone.
defaults:
  - ccl@model
  - _self_

model:
  kind: ccl_paper
  stages:
    - {zoom: 20, width: 0.75}
    - {zoom: 27}
    - {zoom: 36}
    - {zoom: 46}
    - {zoom: 58}
    - {zoom: 72}
    - {zoom: 85}
  judge: {zoom: 40, outputs: 32, width: 0.4, effort: 1.0, cells: 3}
  radius: 6.5        # of the pixels round a landmark, in canvas pixels
  pixels: 64
  local_trees: 24    # for each landmark
  local_depth: 5
  tries: 60          # pairs of pixels, at each node
  visibility: true   # Hough forests; false grows plain regression forests
  negatives: 0.25    # patches that miss their landmark, as a share of a forest's other samples
  samples: 160000    # for each stage's forests and regressors
  ridge: 5000
  domain_ridge: 2500 # on what a domain's regressor adds to the shared one
  followed: 0.7      # the share of samples that teach the domain they were last given, not their own
  posed: false       # true lets the start's place, size and roll into the domains
  held_out: 0.0      # the share of photos kept from the regressors, for the composition
  exclusion: true
  composer_trees: 48
  steps: 1000        # of the composition, before the QP
  reuse: 3
  retry_below: 0.0

augment:             # pixel differences cannot absorb much
  loose: 0.0
  rolled: 0.0
  rotation: 0.1
  scale: 0.04
  shift: 0.025
  borrowed: 0.3
  occluded: 0.1
  blurred: 0.1
  noise: 3
  contrast: 0.8
