# A pulled plate with a random hole, meshed anew for each sample. Needs the fem extra.
name: elasticity
resolution: 30  # cells along a side
n_train: 400
n_val: 40
n_test: 100
seed: 0
walls: null     # [] hides them from the model
mirrors: [[x, 0.5], [y, 0.5]]
