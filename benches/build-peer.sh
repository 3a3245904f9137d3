#!/usr/bin/env bash
# Builds llama.cpp for this CPU and prints the folder that holds its source and `build/bin`.
# Prebuilt packages decode several times slower than a native build, so they are no baseline.
set -euo pipefail

for tool in python3 cmake c++; do
  command -v "$tool" >/dev/null || { echo "error: $tool is needed to build llama.cpp; install it" >&2; exit 2; }
done
source_dir=$("$(dirname "$0")/fetch-peer.sh")

{
  # A native build belongs to one kind of CPU.
  cpu=$(c++ -march=native -dM -E -x c++ /dev/null | sort | cksum)
  if [ "$(cat "$source_dir/build/cpu" 2>/dev/null)" != "$cpu" ]; then
    rm -rf "$source_dir/build"
    cmake -S "$source_dir" -B "$source_dir/build" -DCMAKE_BUILD_TYPE=Release \
      -DGGML_NATIVE=ON -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_TESTS=OFF
    cmake --build "$source_dir/build" -j "$(getconf _NPROCESSORS_ONLN)" \
      --target llama-server llama-batched-bench llama-quantize llama-tokenize
    echo "$cpu" >"$source_dir/build/cpu"
  fi
} >&2
echo "$source_dir"
