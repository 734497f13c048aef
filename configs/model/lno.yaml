# What is null follows from the data and the budget; see docs/commands.md.
name: lno
hidden_channels: null # width of the tokens
point_channels: null  # width at the points
n_latents: null       # tokens
n_layers: null        # Transformer blocks in each stage
n_stages: null        # rounds of encode, transform and decode
n_heads: 4            # attention heads in each block
mlp_layers: null      # depth of the networks at the points
periodic: null        # true or false for each axis; by default from data.period
tile_size: null       # points handled at once; by default from the batch, width and device
