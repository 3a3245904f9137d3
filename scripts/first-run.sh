#!/usr/bin/env bash
# Builds Throwback, and retrofits the example project with a small model. Arguments go to `throwback retrofit`.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/check-tools.sh
exec cargo run --release --locked -- retrofit examples/bank --model smollm2-360m "$@"
