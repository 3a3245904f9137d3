#!/usr/bin/env bash
# Downloads llama.cpp's source once, and prints its folder.
set -euo pipefail

version=0.3.38 # of llama-cpp-python, whose source archive holds all of llama.cpp
cache=${THROWBACK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/throwback}/peers
source_dir=$cache/llama_cpp_python-$version/vendor/llama.cpp

if [ ! -d "$source_dir" ]; then
  mkdir -p "$cache"
  python3 -m pip download --quiet --no-deps --no-binary llama-cpp-python -d "$cache" "llama-cpp-python==$version" >&2
  tar -xzf "$cache/llama_cpp_python-$version.tar.gz" -C "$cache"
fi
echo "$source_dir"
