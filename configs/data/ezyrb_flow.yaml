# One trajectory of flow past a cylinder, from EZyRB. Use task=rollout task.window=10.
defaults:
  - files
  - _self_

train: .              # in data.folder
pos: pts
targets: [snapshots_vx, snapshots_vy, snapshots_pressure]
sample_axis: none
time_axis: 0
split: frames
val_size: 3
test_size: 10
