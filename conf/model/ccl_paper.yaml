# @package _global_
# The paper's method, on pixel differences. Settings of GNF's regressor apply to its confidence head alone.
defaults:
  - ccl@model
  - _self_

model:
  kind: ccl_paper
  stages:
    - {zoom: 20, width: 0.75}  # its composition has the real choice to make, and gets most steps
    - {zoom: 27, effort: 0.25}
    - {zoom: 42, effort: 0.25}
    - {zoom: 62, effort: 0.25}
    - {zoom: 85, effort: 0.25}
    - {zoom: 50, effort: 0.25}  # a wider look again, for the faces that have not closed in
    - {zoom: 85, effort: 0.25}
  judge: {zoom: 40, outputs: 32, width: 0.4, effort: 0.5, cells: 3}
  radius: 6.5        # of the pixels round a landmark, in canvas pixels
  pixels: 64
  local_trees: 24    # for each landmark
  local_depth: 5
  tries: 150         # random tests, at each node
  visibility: true   # Hough forests; false grows plain regression forests
  negatives: 0.25    # patches that miss their landmark, as a share of a scoring forest's other samples
  samples: 120000    # for each stage, or as many as a third of data.memory_gb holds.
                     # In the first stage, each takes `overlap` times the room
  ridge: 5000        # with one domain
  domain_ridge: 1800 # with more, as each has fewer samples
  own_forests: true  # for each domain. With false they share one set, as in the paper
  overlap: 4         # the most domains that a sample teaches
  followed: 0.7      # the share of samples that teach the domains they were last given, not their own
  roll: true         # of 8 or more domains, half are for rolled faces
  posed: false       # true lets the start's place, size and roll into the domains
  held_out: 0.0      # the share of photos kept from the regressors, for the composition
  exclusion: true
  composer_trees: 48
  steps: 1000        # of the composition, before the QP
  qp_steps: 30
  reuse: 3
  retry_below: 0.0

augment:             # pixel differences cannot absorb much
  starts: 3
  loose: 0.0
  rolled: 0.2
  rotation: 0.1
  scale: 0.04
  shift: 0.025
  borrowed: 0.3
  occluded: 0.1
  blurred: 0.1
  noise: 3
  contrast: 0.8
