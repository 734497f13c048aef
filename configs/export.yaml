run: ???            # a folder that `lno train` wrote
output: ???         # .onnx, or .pt2 for torch.export
dtype: auto         # of the inputs and the output; auto: float32, or float64 for large offsets
overwrite: false    # replace existing output
