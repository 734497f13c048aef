# The published recipe.
defaults:
  - default
  - _self_

epochs: 500
batch_size: 4
queries: all
loss: standardised
recipe: adamw
lr: 1e-3
weight_decay: 5e-5
logs: false
kernel: false
precision: fp32
