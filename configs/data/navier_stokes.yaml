# Forced 2-D flow on a torus, a frame each time unit. Use task=rollout or task=spacetime.
name: navier_stokes
resolution: 32
viscosity: 1e-3
frames: 20
n_train: 400
n_val: 20
n_test: 50
seed: 0
period: [1, 1]
