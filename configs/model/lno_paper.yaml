# The published model at its Darcy size.
name: lno_paper
hidden_channels: 128
n_latents: 256
n_layers: 4
n_heads: 8
mlp_layers: 2
tied: true            # one score network for encode and decode
tile_size: null
