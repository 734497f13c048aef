run: ???            # a folder that `lno train` wrote, with quantities=
minimise: null      # a quantity's name
maximise: null
match: null         # or values to come close to: {lift:0.6}
bounds: null        # {angle:[0,8],Re:100}; parameters that are not named vary as in training
constraints: null   # on quantities: {lift:[0.5,null],moment:0}
input: null         # the case whose parameters are varied, unless the run knows its mesh
novelty: 1.0        # the most that a design may have; null for no limit
starts: 8           # gradient searches, from the best of eight times as many trials
seed: 0
output: null        # a .csv file for the best designs, with their intervals
sensitivities: null # in place of a search: a .vtp or .vtu file for the surface of input=, with each
                    # quantity's sensitivity to pushing it outwards; bounds= gives the parameters
overwrite: false    # replace existing output
device: auto        # auto, cpu or cuda
