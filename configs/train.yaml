defaults:
  - data: darcy
  - model: lno
  - task: steady      # steady, rollout, spacetime or sensors
  - train: default    # default or paper
  - _self_
  - experiment: null  # a benchmark with all its settings, such as airfoil or airfoil_paper

out: null           # a new folder, or an unfinished run to carry on with;
                    # by default the first free of runs/DATA, runs/DATA-2, ...
init: null          # a finished run to go on from, on its own data or on data=
quantities: null    # numbers to read off the fields, as {drag:{force:x},peak:{max:stress}};
                    # see docs/quantities.md
folds: null         # cross-validate with so many models, each with the whole budget; together
                    # they predict with intervals
coverage: 0.9       # the share of true values that the intervals are to hold
seed: 0             # for the initial weights and the order of the samples
trainer: plain      # plain, lightning or neuralop: they take the same steps
logger: null        # tensorboard, into the run folder
# config=FILE reads options from YAML. --multirun sweeps lists of values: train.lr=0.01,0.02
