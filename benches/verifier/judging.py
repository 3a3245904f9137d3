"""Runs `throwback verify` on candidates, and notes when each verdict comes."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Candidate:
    task: str
    kind: str
    answer: str


def common_arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", metavar="TASKS", nargs="+", type=Path, help="files from `throwback mine`")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/throwback")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]


def write_lines(path: Path, records: list[Json]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")


def read_tasks(files: list[Path]) -> dict[str, Json]:
    tasks = ((file, task) for file in files for task in read_lines(file))
    return {task["id"]: {**task, "project": str((file.parent / task["project"]).resolve())} for file, task in tasks}


def fenced(method: str) -> str:
    return f"```java\n{method}\n```"


def verify(binary: Path, tasks: dict[str, Json], candidates: list[Candidate], *flags: str) -> list[Json]:
    """A verdict for each candidate, with the `seconds` since the verdict before it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        samples = [{"id": it.task, "sample": number, "text": it.answer} for number, it in enumerate(candidates)]
        for file, records in [("tasks.jsonl", list(tasks.values())), ("samples.jsonl", samples)]:
            write_lines(folder / file, records)
        command: list[str | Path] = [binary.resolve(), "verify", "tasks.jsonl", "samples.jsonl", "-o", "run", *flags]
        times, log = [time.monotonic()], folder / "run/verdicts.jsonl"
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            while not log.exists() and process.poll() is None:
                time.sleep(0.01)
            if not log.exists():
                sys.exit("error: throwback failed")
            with log.open("rb") as growing:
                while True:
                    has_ended = process.poll() is not None
                    times += [time.monotonic()] * growing.read().count(b"\n")
                    if has_ended:
                        break
                    time.sleep(0.002)
        verdicts = [{**it, "seconds": times[place + 1] - times[place]} for place, it in enumerate(read_lines(log))]
    if len(verdicts) != len(candidates):
        sys.exit(f"error: throwback judged {len(verdicts)} of {len(candidates)} candidates")
    return sorted(verdicts, key=lambda verdict: int(verdict["sample"]))
