data:
  name: darcy
  resolution: 9
  n_train: 32
  n_val: 4
  n_test: 4
  seed: 0
model:
  name: lno
  hidden_channels: 8
  point_channels: 4
  n_latents: 4
  n_layers: 1
  n_heads: 2
  n_stages: 2
  mlp_layers: 1
  bounds:
  - - 0.0
    - 1.0
  - - 0.0
    - 1.0
  tile_size: null
  architecture: staged
task:
  name: steady
train:
  minutes: null
  epochs: 10
  batch_size: 4
  queries: 2048
  recipe: muon
  lr: 0.01
  weight_decay: 0.03
  precision: fp32
  device: cpu
out: version_1
seed: 0
trainer: lightning
