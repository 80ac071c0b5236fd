# For wide poses: domain regressors on GNF's units, composed by CCL's quadratic program.
defaults:
  - gnf
  - _self_

kind: ccl
stages:
  - {zoom: 26, outputs: 24, width: 0.75, effort: 0.7}
  - {zoom: 36, outputs: 48}
  - {zoom: 48, outputs: 64}
  - {zoom: 62, outputs: 96}
  - {zoom: 76, outputs: 96}
  - {zoom: 88, outputs: 96}
judge: {zoom: 40, outputs: 32, width: 0.5, effort: 0.5, cells: 4}
units: 256
steps: 2500
reuse: 2           # domain regressors soon learn samples by heart: fresh ones are worth more than steps
tree_dropout: 0.15
landmark_dropout: 0.15

domains: 16        # a power of two
appearance: 0.3    # its variance in the partition, as a share of the shape's
composition: qp    # or grown (the paper's forest), softmax, classifier, posterior
exclusion: false   # leave a domain with no weight out of later stages
composer_trees: 32
composer_depth: 3
grown_depth: 7     # in its place, for grown and posterior. Each level doubles their size
qp_steps: 100      # through qpth, at the end of each stage
