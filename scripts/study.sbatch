#!/usr/bin/env bash
#SBATCH --job-name=throwback
#SBATCH --requeue
#
# One shard of a study for each index of the array. The same command resumes.
#
#     sbatch --array=1-8 --cpus-per-task=16 scripts/study.sbatch study.toml run [FLAG...]
#     throwback report run
#
# To run only some shards again, say how many there are: SHARDS=8 sbatch --array=3,5 ...
set -euo pipefail

study=${1:?give a study or a task file} run=${2:?give a folder for the shards}
shift 2
shard=${SLURM_ARRAY_TASK_ID:?submit it with --array=1-N}
exec "${THROWBACK:-throwback}" eval "$study" --output "$run/$shard" --shard "$shard/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" \
    --threads "${SLURM_CPUS_PER_TASK:-1}" "$@"
