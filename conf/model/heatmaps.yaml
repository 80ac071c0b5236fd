# @package _global_
# Heat maps, for things whose parts move on their own, or come and go.
model:
  kind: heatmaps
  length: 190         # the animal's length in a crop, in pixels. Time grows with its square
  width: 64           # the network's channels, where it is smallest. Time grows with their square
  pixels: 1.3e9       # of all the crops that training sees, which sets its time
  steps: null         # or the number of steps
  batch: 8
  learning_rate: 0.02
augment:
  rotation: 0.12
  scale: 0.09
  shift: 0.05
  stretch: 0.05
  bend: 0.014
  occluded: 0.2
  occluders: varied
  contrast: 0.7
  noise: 4
