#!/usr/bin/env bash
# The CUDA tests, the benchmark and a short comparison. Needs the dev extra, and no network.
set -euo pipefail
cd "$(dirname "$0")/.."
python="${PYTHON:-python}"
out="${1:-runs/gpu}"
mkdir -p "$out"

"$python" -c 'import torch; print(torch.cuda.get_device_name())'
"$python" -m pytest -q -m cuda | tee "$out/tests.txt"
"$python" -m benchmarks published peers scale | tee "$out/speed.txt"
"$python" -m lno_plugin compare data=darcy data.resolution=85 train.minutes=0.5 \
  'models=[lno,lno_paper,fno,transolver]' "out=$out/darcy" | tee "$out/darcy.txt"
