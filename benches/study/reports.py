"""Times `report` on made-up runs of two sizes, and checks its statistics against exact counts and SciPy."""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

from scipy import stats

ARMS = [f"{model}/{prompt}/free" for model in ("small", "large") for prompt in ("base", "full")]
SAMPLES = 10
Passes = dict[str, list[int]]


def write_run(folder: Path, tasks: int) -> Passes:
    """Gives the number of passing samples of each task, by arm. Prompts and answers have their usual sizes."""
    rng = random.Random(0)
    passes: Passes = {arm: [0] * tasks for arm in ARMS}
    with (
        (folder / "verdicts.jsonl").open("w") as verdicts,
        (folder / "samples.jsonl").open("w") as samples,
        (folder / "prompts.jsonl").open("w") as prompts,
    ):
        for task in range(tasks):
            name, ease = f"org.example.package.Class{task}#method(int, String)", rng.random() ** 2
            for strength, arm in enumerate(ARMS):
                prompt = f"{name} {arm.split('/')[1]}\n" + "assertThrows(E.class, () -> f(-1));\n" * 50
                print(json.dumps({"arm": arm, "id": name, "round": 0, "max_tokens": 9, "prompt": prompt}), file=prompts)
                for sample in range(SAMPLES):
                    key = {"arm": arm, "id": name, "sample": sample, "round": 0}
                    has_passed = rng.random() < ease * (0.8 + 0.005 * strength)
                    passes[arm][task] += has_passed
                    failure = {"outcome": "test_failure", "reached": "compiled", "detail": "T#t: nothing was thrown"}
                    verdict = {"outcome": "pass", "reached": "user"} if has_passed else failure
                    text = f"// {name} {rng.randrange(20)}\n" + "    total += step(value);\n" * 18
                    print(json.dumps(key | verdict), file=verdicts)
                    print(json.dumps(key | {"text": text}), file=samples)
    return passes


def report(binary: Path, folder: Path, extension: str) -> str:
    start = time.monotonic()
    process = subprocess.Popen([binary, "report", folder, "-o", folder / f"report.{extension}"])
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("error: throwback failed")
    return f"{time.monotonic() - start:.1f} s, {usage.ru_maxrss >> 10} MiB"


def largest_error(folder: Path, passes: Passes) -> float:
    found = json.loads((folder / "report.json").read_text())
    errors: list[float] = []

    def exact(arm: str, k: int) -> list[Fraction]:
        return [1 - Fraction(math.comb(SAMPLES - count, k), math.comb(SAMPLES, k)) for count in passes[arm]]

    for arm in found["arms"]:
        scores = {k: exact(arm["arm"], k) for k in (1, 5, 10)}
        errors += [arm["scores"]["user"][str(k)] - float(sum(each) / len(each)) for k, each in scores.items()]
        wilson = stats.binomtest(int(sum(scores[10])), len(scores[10])).proportion_ci(method="wilson")
        errors += [ours - theirs for ours, theirs in zip(arm["intervals"]["user"]["10"], wilson, strict=True)]
    for pair in found["comparisons"]:
        for k, gain in pair["gains"]["user"].items():
            test = stats.ttest_rel(*([float(it) for it in exact(pair[side], int(k))] for side in ("arm", "baseline")))
            ends = zip(gain["interval"], test.confidence_interval(), strict=True)
            errors += [gain["p"] - test.pvalue, *(ours - theirs for ours, theirs in ends)]
    return max(map(abs, errors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/throwback")
    binary, worst = parser.parse_args().binary, 0.0
    print("| Tasks | JSON | HTML | Largest error |\n|---|---|---|---|")
    for tasks in (30, 3_000, 30_000):
        with tempfile.TemporaryDirectory() as name:
            passes = write_run(Path(name), tasks)
            costs = [report(binary, Path(name), extension) for extension in ("json", "html")]
            error = largest_error(Path(name), passes)
            print(f"| {tasks:,} | {' | '.join(costs)} | {error:.0e} |", flush=True)
            worst = max(worst, error)
    return int(worst > 1e-6)


if __name__ == "__main__":
    sys.exit(main())
