# @package _global_
defaults:
  - airfoil
  - override /model: lno_paper
  - override /train: paper

model: {n_layers: 8, hidden_channels: 128, mlp_layers: 2}
train: {loss: l2}  # the authors do not standardise this one
