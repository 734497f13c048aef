# Periodic Burgers' equation for t from 0 to 1. Use task=rollout, spacetime or sensors.
name: burgers
resolution: 128
viscosity: 1e-2  # or a range [low,high], from which each sample draws its own
frames: 128
n_train: 1000
n_val: 64
n_test: 128
seed: 0
period: [1]
mirrors: [[x, 0]]
odd: [y]
