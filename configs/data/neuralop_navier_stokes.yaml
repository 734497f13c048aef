# neuraloperator's forced Navier-Stokes set: vorticity to vorticity at a later time.
defaults:
  - files
  - _self_

folder: null  # where the files are
train: nsforcing_train_128.pt
test: nsforcing_test_128.pt
grid_dim: 2
