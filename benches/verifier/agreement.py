"""Checks warm verdicts against `--fresh-jvm` and against Maven, and times them beside Maven and `javac` with `java`."""

import random
import re
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from by_hand import Workshop
from judging import Candidate, Json, common_arguments, fenced, read_lines, read_tasks, verify
from mutation import mutants

BREAKING_CALLERS = 5


def gather(tasks: dict[str, Json], sample_files: list[Path], count: int, rng: random.Random) -> list[Candidate]:
    """Whole tasks are drawn, as in a run, and first those that have real samples."""
    found: dict[str, dict[str, Candidate]] = {}

    def add(task: str, kind: str, method: str) -> None:
        found.setdefault(task, {}).setdefault("".join(method.split()), Candidate(task, kind, fenced(method)))

    for sample in (sample for file in sample_files for sample in read_lines(file) if sample["id"] in tasks):
        # Only a bare method, so that the peers need no parser of answers.
        if block := re.search(
            r"```java\n((?:@|public|protected|private)(?:(?!\bclass\s).)*?})\s*```", sample["text"], re.S
        ):
            add(sample["id"], "real sample", block[1])
    sampled = list(found)
    for name in sampled + [name for name in rng.sample(list(tasks), len(tasks)) if name not in sampled]:
        if sum(map(len, found.values())) >= count and name not in sampled:
            break
        for method, kind in {
            tasks[name]["reference"]: "reference",
            **mutants(tasks[name]["reference"], guards_only=False),
        }.items():
            add(name, kind, method)
    return [it for name in sorted(found, key=lambda name: tasks[name]["project"]) for it in found[name].values()]


def against_fresh(candidates: list[Candidate], warm: list[Json], fresh: list[Json]) -> int:
    differences = 0
    for candidate, one, other in zip(candidates, warm, fresh, strict=True):
        if (one["outcome"], one["reached"]) != (other["outcome"], other["reached"]) or one[
            "outcome"
        ] == "harness_error":
            differences += 1
            print(f"DIFFERENT {candidate}\n  warm {one}\n  fresh {other}")
    print(f"Warm and fresh verdicts agree on {len(warm) - differences} of {len(warm)}", flush=True)
    return differences


def against_peers(tasks: dict[str, Json], judged: list[tuple[Candidate, Json]], count: int, rng: random.Random) -> int:
    judged = [pair for pair in judged if pair[1]["outcome"] not in ("no_code", "timeout")]
    drawn = rng.sample(judged, len(judged))
    breaking = [pair for pair in drawn[count:] if pair[0].kind == "added throws" and pair[1]["reached"] == "none"]
    chosen = drawn[:count] + breaking[:BREAKING_CALLERS]
    rows, differences = [], 0
    with tempfile.TemporaryDirectory() as folder:
        workshops: dict[str, Workshop] = {}
        for candidate, verdict in chosen:
            task = tasks[candidate.task]
            if task["project"] not in workshops:
                workshops[task["project"]] = Workshop(task, Path(folder, str(len(workshops))))
            # The peers too are spared the normal tests where an exceptional one fails.
            gets_further = verdict["reached"] in ("exceptional", "user")
            tests = task["exceptional_tests"] + (task["normal_tests"] if gets_further else [])
            method = candidate.answer.removeprefix("```java\n").removesuffix("\n```")
            tier, maven, fresh = workshops[task["project"]].judge(task, method, tests)
            rows.append((verdict["seconds"], maven, fresh))
            if tier != verdict["reached"]:
                differences += 1
                print(f"DIFFERENT {candidate}\n  ours {verdict}\n  Maven's {tier}", flush=True)
    print(
        f"Maven agrees on {len(chosen) - differences} of {len(chosen)}: {dict(Counter(it.kind for it, _ in chosen))}\n"
    )

    print(f"| {count} drawn candidates | Median | Total | Median ratio |\n|---|---|---|---|")
    for column, name in enumerate(["Throwback", "`mvn -o test -Dtest=...`", "`javac` and `java`"]):
        seconds = [row[column] for row in rows[:count]]
        ratio = statistics.median(row[column] / max(row[0], 0.002) for row in rows[:count])
        print(f"| {name} | {statistics.median(seconds):.3f} s | {sum(seconds):.1f} s | {ratio:.1f} |")
    return differences


def main() -> int:
    parser = common_arguments(__doc__)
    parser.add_argument("--samples", type=Path, action="append", default=[], help="real answers to those tasks")
    parser.add_argument("--count", type=int, default=1000, help="the least number of distinct candidates")
    parser.add_argument("--maven-count", type=int, default=50)
    parser.add_argument("--no-fresh", action="store_true", help="leave out the comparison with --fresh-jvm")
    args = parser.parse_args()
    rng = random.Random(args.seed)
    # The peers have no tool tests to run.
    tasks = {name: {**task, "tool_tests": []} for name, task in read_tasks(args.files).items()}
    candidates = gather(tasks, args.samples, args.count, rng)
    print(f"{len(candidates)} candidates of {len({it.task for it in candidates})} tasks:", end=" ")
    print(dict(Counter(it.kind for it in candidates)))

    warm = verify(args.binary, tasks, candidates, "--jobs=1")
    seconds = [verdict["seconds"] for verdict in warm]
    print(f"Warm, with one JVM: {sum(seconds):.0f} s, median {statistics.median(seconds):.3f} s,", end=" ")
    print(dict(Counter(verdict["outcome"] for verdict in warm)), flush=True)
    differences = (
        against_peers(tasks, list(zip(candidates, warm, strict=True)), args.maven_count, rng) if args.maven_count else 0
    )
    if not args.no_fresh:
        differences += against_fresh(candidates, warm, verify(args.binary, tasks, candidates, "--fresh-jvm"))
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
