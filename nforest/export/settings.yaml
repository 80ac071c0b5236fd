# Not in conf/, where Hydra would take model=FILE for a choice from the group of that name.
defaults:
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

run: null         # a run folder,
model: null       # or a shipped name such as face68-open, a model file, or a frozen forest's file
format: model     # model: one .npz. module: a folder that needs only numpy. onnx: GNF only.
                  # c: a folder of C99. web: an npm package, for browsers and node
find: false       # for onnx: a graph that finds specimens, or takes any number of boxes
name: null        # for web: the package's name. By default it is nforest- and the model's
output: null
overwrite: false  # replace that file, or in a folder, the files of an earlier export

hydra:
  output_subdir: null
  job:
    chdir: false
  run:
    dir: .
  help:
    header: "Export a model: nforest export run=RUN format=module output=PATH"
