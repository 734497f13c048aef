# Also takes the options of `lno train task=sensors`, for all models. With `completer.`,
# `propagator.` or `direct.` in front, as in completer.train.minutes=20, they are for that one.
out: null           # by default runs/invert-DATA; what is finished there is not trained again
members: 3          # direct models from the sensors to the answer, each with its own seed
two_stage: auto     # also a completer and a propagator; auto: wherever they apply
coverage: 0.9       # of the intervals
patterns: null      # the sensors to report on, as [{share:0.1},{strides:[4,4],noise:0.01},{dead:1}]
