# From a few readings to the whole solution, or to its causes. Time, if any, is the first axis.
name: sensors
observe_fields: null  # the targets that sensors read; by default all
recover: targets      # targets, inputs (a coefficient field) or params (numbers)
window: null          # for long records: each frame from the readings of the last so many
region: null          # where sensors may lie: [low,high] or null for each axis, in the data's units
frames: null          # sensors read at only so many evenly spaced times of the region
answer: null          # where the model answers: everywhere, a box likewise, or `region`
faces: []             # score only the first and last points along these axes; [0] is start and end
shifts: []            # periodic axes along which the problem is the same everywhere

# The sensors are placed in one of four ways, anew at every step:
share: [0.004, 0.25]  # at random: a share of the region's points, or a range of shares
strides: null         # on every so many grid lines of each axis
sensors: null         # at the points nearest to these: a table, or lists of coordinates
probes: null          # in space, each with its history: a count or a range [low,high] for any
                      # layout; a table or lists of coordinates for one
spares: null          # how many probes may be dead; by default a quarter
dead: 0               # how many are dead in validation and test samples
noise: 0.0            # Gaussian, as a share of each field's deviation in the training data
dropout: 0.0          # the chance that a single reading is lost
seed: 0               # fixes the sensors of validation and test samples
