run: ???            # a folder that `lno train` wrote
output: ???         # .onnx, or .pt2 for torch.export
dtype: float32      # of the inputs and the output; float64 suits values with a large offset
overwrite: false    # replace existing output
