# @package _global_
# From sensors in t ∈ [0.25, 0.75] to the viscosity.
defaults:
  - override /data: burgers
  - override /task: sensors

data: {viscosity: [0.01, 0.1], frames: 64, n_train: 2048, n_val: 256, n_test: 128}
task: {recover: params, region: [[0.25, 0.75]], share: [0.02, 0.25], shifts: [1]}
