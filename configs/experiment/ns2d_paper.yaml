# @package _global_
defaults:
  - ns2d
  - override /model: lno_paper
  - override /train: paper

model: {n_layers: 8, hidden_channels: 256, mlp_layers: 2}
