# @package _global_
defaults:
  - darcy
  - override /model: lno_paper
  - override /train: paper

model: {n_layers: 4, hidden_channels: 128, mlp_layers: 2}
