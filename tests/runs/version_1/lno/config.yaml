data:
  name: darcy
  resolution: 9
  n_train: 32
  n_val: 4
  n_test: 4
  seed: 0
model:
  name: lno
  hidden_channels: 16
  point_channels: 32
  n_latents: 8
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
  architecture: rotary
task:
  name: steady
train:
  minutes: null
  epochs: 15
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
out: version_1
seed: 0
trainer: plain
fingerprint: 32 samples, 4.13630e+04, 2.77493e+01
