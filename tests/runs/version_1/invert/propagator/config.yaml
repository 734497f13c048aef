data:
  name: burgers
  resolution: 12
  viscosity: 0.1
  frames: 9
  n_train: 24
  n_val: 8
  n_test: 4
  seed: 0
model:
  name: lno
  hidden_channels: 16
  point_channels: 8
  n_latents: 6
  n_layers: 1
  n_heads: 2
  n_stages: 1
  mlp_layers: 1
  bounds:
  - - 0.0
    - 1.0
  - - 0.0
    - 1.0
  tile_size: null
  architecture: rotary
task:
  name: sensors
  observe_fields: null
  recover: targets
  region:
  - - 0.25
    - 0.75
  answer: null
  faces:
  - 0
  share: 1.0
  strides: null
  sensors: null
  noise: 0.0
  dropout: 0.0
  seed: 0
train:
  minutes: null
  epochs: 2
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
out: invert/propagator
seed: 0
trainer: plain
fingerprint: 24 samples, 1.79914e+03
