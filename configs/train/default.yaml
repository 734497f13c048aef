minutes: null       # the budget in wall-clock minutes, validation included; 2 if neither is set
epochs: null        # or in passes over the training samples
batch_size: auto    # of all ranks together; auto: see docs/commands.md
queries: auto       # random ones in a step, or all; auto: an eighth of the points, at least 256
points: auto        # observed ones in a step, or null for all; auto: at most 16,384 on a CPU
loss: l2            # the relative l2, l1 or h1 (on grids) error, or the paper's: standardised
recipe: muon        # muon, or adamw with a one-cycle schedule as in the paper
lr: auto            # the peak; auto: 0.02, or 0.01 in long runs
adamw_ratio: 0.25   # with muon: the share of lr for all that is no hidden matrix
weight_decay: auto  # of the hidden matrices; auto: they forget over 4 epochs, at most 0.1
slow_every: auto    # the tokens' places and waves learn in one of so many steps; auto: 8 on a CPU
logs: true          # learn positive values that span decades on a logarithmic scale
kernel: true        # after the network, fit a Gaussian process, and keep what validation favours
precision: auto     # auto, fp32 or bf16; auto is bf16 for large steps on hardware that has it
compile: auto       # LNO's usual steps; auto: from 15 minutes on a CPU, if all have one shape
cuda_graphs: false  # on a GPU, record a step once and replay it; see docs/scaling.md
device: auto        # auto, cpu or cuda
parallel: samples   # what the ranks of torchrun share out: samples, or each sample's points
checkpoint_seconds: 30
