#!/usr/bin/env bash
# Mines the corpus into FOLDER: development.jsonl, on which prompts and generators may be tuned, and test.jsonl, on
# which they may not. Further arguments go to `throwback mine`.
set -euo pipefail

[[ $# -ge 1 ]] || { echo "usage: $0 FOLDER [FLAG]..." >&2; exit 2; }
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$1
throwback=${THROWBACK:-}
if [[ -z $throwback ]]; then
    (cd "$root" && cargo build --release --locked)
    throwback=${CARGO_TARGET_DIR:-$root/target}/release/throwback
fi

"$root/scripts/fetch-subjects.sh" "$folder/debian"
development=("$folder/debian/jheaps" "$folder/debian/commons-csv" maven:commons-cli:commons-cli:1.5.0)
test=(
    maven:commons-codec:commons-codec:1.15
    maven:commons-dbutils:commons-dbutils:1.8.1
    maven:commons-validator:commons-validator:1.7
    maven:org.apache.commons:commons-numbers-fraction:1.2
    maven:org.apache.commons:commons-text:1.12.0
)
"$throwback" mine "${development[@]}" -o "$folder/development.jsonl" "${@:2}" > "$folder/development.txt"
"$throwback" mine "${test[@]}" -o "$folder/test.jsonl" "${@:2}" > "$folder/test.txt"
echo "The funnels are in $folder/development.txt and $folder/test.txt."
