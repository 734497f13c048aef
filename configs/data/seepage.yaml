# Darcy flow through random two-phase media, driven by a random pressure on the boundary.
name: seepage
resolution: 33
n_train: 4000
n_val: 128
n_test: 128
seed: 0
