#!/usr/bin/env bash
# Runs all tests. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/check-tools.sh
# The release profile shares its dependencies with the first run, and makes the tests of a real model quick.
exec cargo test --release --locked --workspace "$@"
