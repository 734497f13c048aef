# @package _global_
defaults:
  - elasticity
  - override /model: lno_paper
  - override /train: paper

model: {n_layers: 4, hidden_channels: 192, mlp_layers: 3}
