"""Compares insert-only decoding with free decoding and with guards at the top, on the same tasks and prompt."""

import argparse
import random
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "verifier"))
from draw import draw_tasks
from judging import Json, common_arguments, read_lines, write_lines

MODES = ["free", "top", "insert"]
TIERS = {"user": ("user", "tools"), "tools": ("tools",)}
RESAMPLES = 10_000


def parse_arguments() -> argparse.Namespace:
    parser = common_arguments(__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder; the same command resumes")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--report-only", action="store_true")
    return parser.parse_args()


def scores(verdicts: list[Json], tier: str, k: int, ids: list[str]) -> list[float]:
    """Of ten samples, pass@1 is the share that pass, and pass@10 whether any does."""
    passes = defaultdict(list)
    for verdict in verdicts:
        passes[verdict["id"]].append(verdict["reached"] in TIERS[tier])
    return [statistics.mean(passes[name]) if k == 1 else float(any(passes[name])) for name in ids]


def paired_interval(ours: list[float], theirs: list[float], rng: random.Random) -> str:
    """A bootstrap over the tasks."""
    gains = [100 * (one - other) for one, other in zip(ours, theirs, strict=True)]
    means = sorted(statistics.fmean(rng.choices(gains, k=len(gains))) for _ in range(RESAMPLES))
    return f"{statistics.fmean(gains):+.1f} ({means[RESAMPLES // 40]:+.1f} to {means[-RESAMPLES // 40]:+.1f})"


def main() -> None:
    args = parse_arguments()
    rng = random.Random(args.seed)
    tasks = draw_tasks(args.files, args.count, rng)
    run, file = args.output / "run", args.output / "tasks.jsonl"
    if not args.report_only:
        args.output.mkdir(exist_ok=True)
        write_lines(file, tasks)
        modes = ["--prompt=base", *(f"--decode={mode}" for mode in MODES)]
        subprocess.run([args.binary, "eval", file, "-o", run, "--model", args.model, *modes], check=True)

    def by_mode(name: str) -> dict[str, list[Json]]:
        return {mode: [it for it in read_lines(run / name) if it["arm"].endswith(f"/{mode}")] for mode in MODES}

    verdicts, metrics = by_mode("verdicts.jsonl"), by_mode("metrics.jsonl")
    ids = {"user": [it["id"] for it in tasks], "tools": [it["id"] for it in tasks if it.get("tool_test_counts")]}
    print("| | Free | Top | Insert | Insert less free | Insert less top |\n|---|---|---|---|---|---|")
    for tier in TIERS:
        for k in (1, 10):
            free, top, insert = (scores(verdicts[mode], tier, k, ids[tier]) for mode in MODES)
            means = " | ".join(f"{100 * statistics.fmean(it):.1f}" for it in (free, top, insert))
            gains = " | ".join(paired_interval(insert, other, rng) for other in (free, top))
            print(f"| pass@{k}, {tier} tests ({len(ids[tier])} tasks) | {means} | {gains} |")
    counts = {
        "Samples that compile": [sum(it["reached"] != "none" for it in verdicts[mode]) for mode in MODES],
        "Passes with destroyed code": [
            sum(it["metrics"].get("difference") == "destroyed_code" for it in verdicts[mode]) for mode in MODES
        ],
        "Rows computed": [sum(it["prefill_rows"] + it["decode_rows"] for it in metrics[mode]) for mode in MODES],
        "Seconds": [round(sum(it["seconds"] for it in metrics[mode])) for mode in MODES],
    }
    for name, values in counts.items():
        print(f"| {name} | {' | '.join(f'{value:,}' for value in values)} | | |")


if __name__ == "__main__":
    main()
