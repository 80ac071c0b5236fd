# @package _global_
# gnf_paper at the paper's sizes, as we recall them: our copy of it lacks them, so they are
# unchecked. A stage has 64 to 87 million weights in its splits. It sees 102,400 samples, where
# the paper has 200,000. On a processor with bfloat16, trainer.precision=bf16-mixed is faster.
defaults:
  - override /model: gnf_paper
  - _self_

model:
  units: 500
  depth: 8
  trees: 25
  steps: 800
  judge: {width: 0.15}
