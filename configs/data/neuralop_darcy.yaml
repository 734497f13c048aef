# The small Darcy set in neuraloperator's repository. The 32² test set is never trained on.
defaults:
  - files
  - _self_

folder: null  # where the files are
train: darcy_train_16.pt
test: darcy_test_16.pt
extra_tests:
  test_32: darcy_test_32.pt
grid_dim: 2
mirrors: [[x, y]]
