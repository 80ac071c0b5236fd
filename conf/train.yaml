defaults:
  - _self_
  - data: default
  - augment: default
  - finder: default
  - refiner: default
  - model: auto
  - trainer: default
  - experiment: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

output: null      # the run folder; by default runs/DATE_TIME
init: null        # a model file to fine-tune, or a shipped model's name. "shipped" is face68-open
terms: null       # a line on the data's terms of use, kept in the model file
seed: 0
resume: false     # go on from the last checkpoint in the output folder
overwrite: false  # replace the run in the output folder, once the new one has finished

hydra:
  output_subdir: null
  job:
    chdir: false
  run:
    dir: .
  sweep:
    dir: ${nforest.first:${output},runs/${now:%Y-%m-%d_%H-%M-%S}}
  callbacks:
    check:
      _target_: nforest.cli.train.SweepCheck
  help:
    header: "Train a landmark model: nforest train data.train=LABELS output=RUN"
