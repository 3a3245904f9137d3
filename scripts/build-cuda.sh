#!/usr/bin/env bash
# Builds the CUDA binary for one compute capability. It needs no GPU. Further arguments go to `cargo build`.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ! ${1:-} =~ ^[1-9][0-9]+$ ]] || (($1 < 80)); then
    echo "usage: $0 COMPUTE_CAPABILITY (80 or more: 89 for Ada, 90 for Hopper)" >&2
    exit 2
fi
export CUDA_COMPUTE_CAP=$1
source scripts/cuda-toolkit.sh
exec cargo build --release --locked --features cuda "${@:2}"
