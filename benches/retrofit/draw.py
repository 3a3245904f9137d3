"""Draws some of the tasks by seed, so that benchmarks too slow for the whole corpus share one part of it."""

import argparse
import random
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "verifier"))
from judging import Json, read_tasks, write_lines


def draw_tasks(files: list[Path], count: int, rng: random.Random) -> list[Json]:
    tasks = sorted(read_tasks(files).values(), key=lambda task: str(task["id"]))
    rng.shuffle(tasks)
    return sorted(tasks[:count], key=lambda task: str(task["id"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", metavar="TASKS", nargs="+", type=Path, help="files from `throwback mine`")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the task file to write")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    write_lines(args.output, draw_tasks(args.files, args.count, random.Random(args.seed)))


if __name__ == "__main__":
    main()
