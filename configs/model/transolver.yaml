# What is null grows with the budget; see docs/commands.md.
name: transolver
hidden_channels: null
n_layers: null
n_heads: null
n_slices: null
mlp_ratio: 1
convolve: false       # the form for grids
min_temperature: 0.1  # as in the authors' code for grids
n_references: 0       # 8 gives positions as distances to a lattice, as they do for Darcy flow
