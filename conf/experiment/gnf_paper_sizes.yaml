# @package _global_
# gnf_paper at the paper's sizes, as we recall them: our copy of it lacks them, so they are
# unchecked. A stage has 64 to 87 million weights in its splits. It sees 128,000 samples, where
# the paper has 200,000.
defaults:
  - override /model: gnf_paper
  - _self_

model:
  units: 500
  depth: 8
  trees: 25
  steps: 1000
  judge: {width: 0.15}
trainer:
  precision: bf16-mixed  # three times as fast, on a processor that has it
