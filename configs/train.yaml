defaults:
  - data: darcy
  - model: lno
  - task: steady      # steady, rollout or spacetime
  - train: default    # default or paper
  - _self_
  - experiment: null  # a benchmark with all its settings, such as airfoil or airfoil_paper

out: null           # a new or empty folder; by default the first free of runs/DATA, runs/DATA-2, ...
seed: 0             # for the initial weights and the order of the samples
trainer: lightning
