# @package _global_
defaults:
  - override /data: benchmark
  - override /task: rollout

data: {problem: ns2d}
task: {window: 10, steps: 10}
