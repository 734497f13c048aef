# The surface pressure on a random 3-D body in potential flow, meshed anew for each sample.
name: potential_flow
resolution: 640  # points on a surface, give or take a tenth
n_train: 300
n_val: 30
n_test: 50
seed: 0
walls: null     # [] hides them from the model
mirrors: [[x, 0], [y, 0], [z, 0]]
