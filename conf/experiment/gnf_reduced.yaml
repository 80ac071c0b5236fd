# @package _global_
# The baseline of GNF's ablations: the paper's three parametric stages and one explicit stage.
model:
  stages:
    - {zoom: 28, outputs: 20, parametric: true}
    - {zoom: 44, outputs: 20, parametric: true}
    - {zoom: 64, outputs: 20, parametric: true}
    - {zoom: 88, outputs: 64}
  judge: {effort: 0.1}
  cells: 3
  units: 128
  trees: 64
  steps: 800
  retry_below: 0.0
