# A PyTorch Geometric data set. Needs the pyg extra.
name: pyg
dataset: null         # a class in torch_geometric.datasets, such as AirfRANS; null for files
train: ???            # that class's arguments, {root:data,task:full,train:true}, or a file
val: null             # that InMemoryDataset.save wrote; val and test are held out if not given
test: null

split: random
split_seed: 0
val_size: 0.1
test_size: 0.1

# The attributes for each role: a name or a list. null takes the standard name, if graphs have it.
pos: null             # pos
inputs: null          # x; [] for geometry alone
targets: null         # y, one row for each node or query
query_features: null  # query_features
params: null          # params
weights: null         # weights
