#!/usr/bin/env bash
# Fills a folder with all that check.sh needs on a machine with no network and no Rust.
set -euo pipefail

if [[ $# -ne 3 || ! -f $2 ]]; then
    echo "usage: $0 COMPUTE_CAPABILITY|cpu TREES.jsonl FOLDER (benches/record.py makes the trees)" >&2
    exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
folder=$3

if [[ $1 == cpu ]]; then
    (cd "$root" && cargo build --release --locked)
else
    "$root/scripts/build-cuda.sh" "$1"
fi
llama=$("$root/benches/fetch-peer.sh")

mkdir -p "$folder"
echo "$1" > "$folder/target"
cp "$here"/{check.sh,CMakeLists.txt,peer_replay.cpp,peer_transformers.py} "$folder"
gzip < "$2" > "$folder/trees.jsonl.gz"
strip -o "$folder/throwback" "$(cd "$root" && realpath "${CARGO_TARGET_DIR:-target}")/release/throwback"
gzip --force "$folder/throwback"
tar -C "$llama/.." -czf "$folder/llama.tar.gz" llama.cpp/{CMakeLists.txt,LICENSE,cmake,ggml,include,src,vendor}
echo "Copy $folder ($(du -sm "$folder" | cut -f1) MiB) to the machine, and run check.sh in it."
