# Also takes the options of `lno train`, for all models. With a model's name in front, as in
# fno.model.n_modes=24, fno.train.lr=3e-3 or fno.seeds=[0,1,2], they are for that one.
# Registered models, presets, or labels of your own with their model: models=[lno,wide] wide.model=lno
models: [lno, lno_paper, fno, transolver, process]
seeds: null         # such as [0,1,2]; by default just `seed`
out: null           # by default runs/compare-DATA; what is finished there is not trained again

# Each model's tuned keywords of `lno_plugin.train`; docs/benchmarks.md says how they were chosen.
presets:
  lno_paper: {preset: paper, epochs: null}
  lno_paper_tuned:
    model: lno_paper
    model_options: {hidden_channels: 32, n_latents: 64, n_layers: 2, n_heads: 2, mlp_layers: 1}
    lr: 1e-2
    adamw_ratio: 1
  fno: {lr: 1e-2, adamw_ratio: 1}
  transolver: {lr: 1e-2, adamw_ratio: 2}
  transolver_grid:
    {model: transolver, model_options: {convolve: true}, lr: 4e-3, adamw_ratio: 2, batch_size: 2}
  gnot: {lr: 1e-2, adamw_ratio: 1}
  deeponet: {lr: 1e-2, adamw_ratio: 1, batch_size: 64}
