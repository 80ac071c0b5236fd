# @package _global_
# The shipped face68-open. Its labels have depth, and boxes that are tight round their points.
defaults:
  - face68
  - _self_

model:
  steps: 4000
augment:
  scale: 0.08
  shift: 0.05
  turned: 0.35
  yaw: 40
data:
  validation: 0.02
