name: lno
hidden_channels: 64   # width of the tokens
point_channels: null  # width at the points; half of hidden_channels by default
n_latents: 32         # tokens
n_layers: 1           # Transformer blocks in each stage
n_heads: 4            # attention heads in each block
n_stages: 3           # rounds of encode, transform and decode
mlp_layers: 1         # depth of the trunk, the branch and the head
tile_size: null       # points handled at once; by default from the batch, width and device
