# Darcy flow through random two-phase media: solved on first use, then cached.
name: darcy
resolution: 43
n_train: 1000
n_val: 100
n_test: 200
seed: 0
mirrors: [[x, 0.5], [x, y]]
