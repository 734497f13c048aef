data:
  name: darcy
  resolution: 9
  n_train: 32
  n_val: 4
  n_test: 4
  seed: 0
model:
  name: deeponet
  hidden_channels: 8
  n_layers: 1
  n_basis: 8
  n_places: 8
task:
  name: steady
train:
  minutes: null
  epochs: 4
  batch_size: 4
  queries: 256
  loss: l2
  recipe: muon
  lr: 0.02
  adamw_ratio: 0.25
  weight_decay: 0.1
  precision: fp32
  device: cpu
  parallel: samples
  checkpoint_seconds: 30
out: deeponet
seed: 0
trainer: plain
fingerprint: 32 samples, 4.13630e+04, 2.77493e+01
