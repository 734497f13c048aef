# @package _global_
# The paper's inverse benchmark: from sensors in t ∈ [0.25, 0.75] to the states at t = 0 and 1.
defaults:
  - override /data: burgers
  - override /task: sensors

data: {n_train: 4096, n_val: 128, n_test: 128}
task: {region: [[0.25, 0.75]], faces: [0], shifts: [1]}
train: {loss: l1}
