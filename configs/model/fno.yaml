# What is null grows with the budget; see docs/commands.md.
name: fno
n_modes: 24
hidden_channels: null
n_layers: null
domain_padding: null  # a share of each side; none by default
use_channel_mlp: true
