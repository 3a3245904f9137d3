#!/usr/bin/env bash
# Checks and times Throwback on this machine, from the folder that pack.sh filled. It goes on after a failed step,
# and exits with 1 if there was one. TMPDIR needs 55 GB.
set -uo pipefail

pack=$(cd "$(dirname "$0")" && pwd)
target=$(cat "$pack/target") || { echo "error: run this in a folder from pack.sh" >&2; exit 2; }
work=$(mktemp -d) && cd "$work" || exit 2
trap 'rm -rf "$work"' EXIT
export THROWBACK_CACHE=$work
failed=()

if [[ $target == cpu ]]; then
    device=cpu main_shape=smollm2-135m other_shapes=() trees=2 tuning_trees=1 prompt_tokens=480 build_seconds=900
    forms=("") peer_flags=()
else
    device=cuda main_shape=qwen2.5-coder-7b other_shapes=(llama3.1-8b qwen2.5-coder-32b)
    forms=(cuda-plain cuda) trees=100000 tuning_trees=25 prompt_tokens=2048 build_seconds=270
    peer_flags=(-DGGML_CUDA=ON "-DCMAKE_CUDA_ARCHITECTURES=$target-real" -DGGML_CUDA_NCCL=OFF -DGGML_CUDA_FA_QUANTS=f16-f16)
    nvidia-smi --query-gpu=name,memory.total,driver_version --format=csv,noheader
fi

step() {
    echo "== $1 (at $SECONDS s)"
    "${@:2}" || failed+=("$1")
}

bench() { ./throwback bench --device "$device" "$@"; }
model_file() { ./throwback pull --model "random:$1"; }

sanitize() {
    # It stops at once, with a message of its own, on machines that do not allow it.
    timeout 150 compute-sanitizer --tool "$1" --error-exitcode 1 ./throwback bench --device cuda --threads 2 "${@:2}" \
        2>&1 | tail -n 4
}

build_peer() {
    tar -xzf "$pack/llama.tar.gz" && cp "$pack"/{CMakeLists.txt,peer_replay.cpp} . &&
        cmake -B build -DCMAKE_BUILD_TYPE=Release "${peer_flags[@]}" &&
        timeout "$build_seconds" cmake --build build --parallel "$(nproc)"
}

gunzip < "$pack/throwback.gz" > throwback && chmod +x throwback || exit 2
gunzip < "$pack/trees.jsonl.gz" | sed -n "1,${trees}p" > trees.jsonl

# Nothing is timed until the peer is built.
build_peer > build.log 2>&1 &
step "Parity" bench --parity --threads 2
if [[ $device == cuda ]]; then
    step "Parity on the tensor cores, split in two" ./throwback bench --parity --threads 2 --device cuda:0,0 --kernels cuda
    step "Parity of the portable operations" bench --parity --threads 2 --kernels portable
    step "Memory errors" sanitize memcheck --parity --kernels cuda
    step "Races" sanitize racecheck --model random:tiny-qwen2:Q4_K_M --kernels cuda
fi
for shape in "$main_shape" "${other_shapes[@]}"; do
    model_file "$shape" > /dev/null
done
wait
[[ -x build/peer_replay ]] || { echo "llama.cpp could not be built in $build_seconds s:"; tail -n 5 build.log; }

for form in "${forms[@]}"; do
    step "Throwback on $main_shape" bench --model "random:$main_shape" --replay trees.jsonl ${form:+--kernels "$form"}
done
if [[ -x build/peer_replay ]]; then
    step "llama.cpp on $main_shape" build/peer_replay "$(model_file "$main_shape")" trees.jsonl "$prompt_tokens" "$tuning_trees"
else
    step "transformers on $main_shape" python3 "$pack/peer_transformers.py" "$main_shape" trees.jsonl 4
fi
for shape in "${other_shapes[@]}"; do
    step "Throwback on $shape" bench --model "random:$shape" --kernels cuda
    if [[ -x build/peer_replay ]]; then
        step "llama.cpp on $shape" build/peer_replay "$(model_file "$shape")" /dev/null "$prompt_tokens" 0
    fi
done

echo "== Done in $SECONDS s, with ${#failed[@]} failed steps"
((${#failed[@]} == 0)) || { printf 'Failed: %s\n' "${failed[@]}"; exit 1; }
