#!/usr/bin/env bash
# Compiles our kernels for the oldest card that we support and for Hopper, and lints the code that drives them.
set -euo pipefail
cd "$(dirname "$0")/.."

source scripts/cuda-toolkit.sh
for capability in 80 90; do
    CUDA_COMPUTE_CAP=$capability cargo clippy --release --locked --workspace --all-targets \
        --features throwback-models/cuda-driver -- -D warnings
done
