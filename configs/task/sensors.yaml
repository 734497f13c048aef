# From a few readings to the whole solution, or to its causes. Time, if any, is the first axis.
name: sensors
observe_fields: null  # the targets that sensors read; by default all
recover: targets      # targets, inputs (a coefficient field) or params (numbers)
region: null          # where sensors may lie: [low,high] or null for each axis, in the data's units
answer: null          # where the model answers: everywhere, a box likewise, or `region`
faces: []             # score only the first and last points along these axes; [0] is start and end

# The sensors are placed in one of three ways, anew at every step:
share: [0.004, 0.25]  # at random: a share of the region's points, or a range of shares
strides: null         # on every so many grid lines of each axis
sensors: null         # at the points nearest to these: a table, or lists of coordinates
noise: 0.0            # Gaussian, as a share of each field's deviation in the training data
dropout: 0.0          # the chance that a sensor gives no reading
seed: 0               # fixes the sensors of validation and test samples
