# neuraloperator's Burgers set: the initial state to all later frames. Needs the neuralop extra.
name: neuralop_burgers
folder: ???
resolution: 16
split: random
split_seed: 0
val_size: 0.1
