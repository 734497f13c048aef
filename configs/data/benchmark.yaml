# One of the paper's forward benchmarks, from its original files. `experiment=` sets the rest too.
name: benchmark
problem: ???          # darcy, ns2d, airfoil, elasticity, plasticity or pipe
protocol: standard    # standard, or lno for the splits of the LNO authors' code
folder: ???           # holds the files, also in subfolders
