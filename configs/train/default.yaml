minutes: null       # the budget in wall-clock minutes, validation included; 2 if neither is set
epochs: null        # or in passes over the training samples
batch_size: auto    # auto: 4 on a CPU and 16 on a GPU, fewer for samples of many points
queries: 2048       # a step takes at most so many, at random, where they are not the observed points
recipe: muon        # muon, or adamw with a one-cycle schedule as in the paper
lr: 1e-2            # peak; it rises over 5 % of the budget, then falls linearly to zero
weight_decay: 0.03  # of the hidden matrices
precision: auto     # auto, fp32 or bf16; auto is bf16 for large steps on hardware that has it
device: auto        # auto, cpu or cuda
