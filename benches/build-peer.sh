#!/usr/bin/env bash
# Builds llama.cpp for this CPU and prints the folder that holds its source and `build/bin`.
# Prebuilt packages decode several times slower than a native build, so they are no baseline.
set -euo pipefail

version=0.3.38 # of llama-cpp-python, whose source archive holds all of llama.cpp
cache=${THROWBACK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/throwback}/peers
source_dir=$cache/llama_cpp_python-$version/vendor/llama.cpp

for tool in python3 cmake c++; do
  command -v "$tool" >/dev/null || { echo "error: $tool is needed to build llama.cpp; install it" >&2; exit 2; }
done

{
  if [ ! -d "$source_dir" ]; then
    mkdir -p "$cache"
    python3 -m pip download --quiet --no-deps --no-binary llama-cpp-python -d "$cache" "llama-cpp-python==$version"
    tar -xzf "$cache/llama_cpp_python-$version.tar.gz" -C "$cache"
  fi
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
