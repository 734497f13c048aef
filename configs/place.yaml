# Also takes the data. and task. options of `lno train task=sensors`, or an experiment=.
probes: 8           # how many to place
allowed: null       # boxes in space, as [[[0,0.1],null],[[0.9,1],null]]; by default task.region
output: probes.csv  # the list; its errors and a picture are written beside it
overwrite: false    # replace existing files
seed: 0             # for the noise, and for the random layouts that are compared
