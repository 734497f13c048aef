defaults:
  - data: darcy
  - model: lno
  - train: default
  - _self_

out: null           # a new or empty folder; by default the first free of runs/DATA, runs/DATA-2, ...
seed: 0             # for the initial weights and the order of the samples
trainer: lightning
