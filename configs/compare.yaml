# Also takes the options of `lno train`, for all models. With a model's name in front, as in
# fno.model.n_modes=24, fno.train.lr=3e-3 or fno.seeds=[0,1,2], they are for that one.
models: [lno, lno_paper, fno, transolver]  # registered models, or presets
seeds: null         # such as [0,1,2]; by default just `seed`
out: null           # by default runs/compare-DATA; what is finished there is not trained again

# Each model's tuned options; docs/benchmarks.md says how they were chosen.
presets:
  lno_paper: [train=paper, train.epochs=null]
  lno_paper_tuned:
    [model=lno_paper, model.hidden_channels=32, model.n_latents=64, model.n_layers=2,
     model.n_heads=2, model.mlp_layers=1, train.lr=1e-2, train.adamw_ratio=1]
  fno: [train.lr=1e-2, train.adamw_ratio=1]
  transolver: [train.lr=1e-2, train.adamw_ratio=2]
  transolver_grid:
    [model=transolver, model.convolve=true, train.lr=4e-3, train.adamw_ratio=2, train.batch_size=2]
  gnot: [train.lr=1e-2, train.adamw_ratio=1]
  deeponet: [train.lr=1e-2, train.adamw_ratio=1, train.batch_size=64]
