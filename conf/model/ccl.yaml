# For wide poses: domain regressors on GNF's units, composed by CCL's quadratic program.
defaults:
  - gnf
  - _self_

kind: ccl
stages:
  - {zoom: 26, outputs: 24, width: 0.75, effort: 0.7}
  - {zoom: 38, outputs: 48}
  - {zoom: 52, outputs: 64}
  - {zoom: 68, outputs: 96}
  - {zoom: 84, outputs: 96}
judge: {zoom: 40, outputs: 32, width: 0.5, effort: 0.6, cells: 4}
units: 256
steps: 3600

domains: 16        # a power of two
appearance: 0.3    # its variance in the partition, as a share of the shape's
composition: qp    # or grown (the paper's forest), softmax, classifier
exclusion: false   # leave a domain with no weight out of later stages
composer_trees: 32
composer_depth: 3
qp_steps: 100      # through qpth, at the end of each stage
