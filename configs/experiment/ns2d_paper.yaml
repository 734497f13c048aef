# @package _global_
defaults:
  - ns2d
  - override /model: lno_paper
  - override /train: paper

model: {n_layers: 8, hidden_channels: 256, mlp_layers: 2}
train: {loss: l2}  # the authors do not standardise this one
