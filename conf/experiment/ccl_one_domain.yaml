# @package _global_
# The rival of ccl_paper at full size. One regressor closes in more slowly, so it gets more stages
# and samples. Rolled starts raise its error on AFLW's faces.
defaults:
  - override /model: ccl_paper
  - _self_

model:
  domains: 1
  stages:
    - {zoom: 20, width: 0.75}
    - {zoom: 27}
    - {zoom: 36}
    - {zoom: 46}
    - {zoom: 58}
    - {zoom: 72}
    - {zoom: 85}
    - {zoom: 50}
    - {zoom: 85}
  samples: 160000
augment:
  rolled: 0.0
