# The compact greedy neural forest. The other presets change this one.
kind: gnf
# zoom: canvas pixels to a box size. outputs: shape parameters, or principal components.
# width multiplies units and trees, tree_share the trees alone, and effort the steps. With anchors,
# only that many landmarks get a descriptor. A stage may also have its own cells and sparsity.
stages:
  - {zoom: 26, outputs: 16, parametric: true, width: 0.67, effort: 0.7}
  - {zoom: 40, outputs: 32, parametric: true}
  - {zoom: 58, outputs: 64, effort: 1.15}
  - {zoom: 78, outputs: 96, effort: 1.3}
  - {zoom: 100, outputs: 112, effort: 1.3}
judge: {zoom: 44, outputs: 24, width: 0.5, effort: 0.6, cells: 3}  # confidence, error, visibility

descriptor: orientations
cells: 4
units: 192
activation: silu
sparsity: 0.915         # the share of the projection that truncated gradient zeroes
truncation: blocks      # a landmark's weights to one unit go together; or single weights
selecting: 0.08         # the share of steps that choose blocks, and at least 80. They are the slowest
shape_context: 24       # components of the current shape that the units also see

regressor: forest       # or perceptron, for comparison
trees: 64
depth: 3
leaves: learned         # or constant
linear: true            # a linear path beside the forest
anneal: true            # sharpen the splits during training, and end on hard ones

loss: distance          # or squared, wing
steps: 2200             # for each stage
batch: 256
reuse: 6                # times that each drawn sample is seen
learning_rate: 0.006
weight_decay: 0.05
leaf_decay: 4.0         # in place of weight_decay, for learned leaves beside a linear path
tree_dropout: 0.1
landmark_dropout: 0.1
teacher: null           # a model file whose points are blended into the labels
adapt: true             # fit steps, sparsity, zooms and augmentation to the data

mirrored: false         # at run time, average with a fit of the mirrored photo
retry_below: 0.5        # at run time, try further starts under this confidence; 0 means one pass always
