# @package _global_
defaults:
  - override /data: benchmark

data: {problem: darcy}
