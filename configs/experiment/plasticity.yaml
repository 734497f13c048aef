# @package _global_
defaults:
  - override /data: benchmark
  - override /task: spacetime

data: {problem: plasticity}
task: {window: 0}
