# @package _global_
# From pressure sensors to the permeability field.
defaults:
  - override /data: darcy
  - override /task: sensors

data: {n_train: 4000, n_val: 128, n_test: 128}
task: {recover: inputs, share: [0.04, 0.25]}
