"""Checks each case in its three states, and measures how well and how fast the evidence names the root API."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "verifier"))
from judging import ROOT, read_lines

HERE = Path(__file__).parent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/throwback")
    parser.add_argument("--model", default="smollm2-360m", help="whose tokens are counted")
    args = parser.parse_args()

    def run(*words: str | Path) -> str:
        done = subprocess.run([args.binary, *words], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stdout + done.stderr)
        return done.stdout

    tasks, found = read_lines(HERE / "tasks.jsonl"), 0
    print("| Case | Versions | Root API | Ranked first | Seconds | Tokens |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for task in tasks:
            # It refuses a case unless the old version passes and the new one fails.
            command = ["upgrade", HERE / task["project"], "--evidence-only"]
            command += [f"--{name}={task[name]}" for name in ("library", "from", "to", "test")]
            command += [f"--with={package}" for package in task.get("with", [])]
            evidence, text = json.loads(run(*command, "--json")), Path(folder, "evidence.txt")
            text.write_text(run(*command), encoding="utf-8")
            tokens = len(json.loads(run("tokenize", "--model", args.model, text)))
            first = evidence["root_api"] or "none"
            found += first.split(".")[-1] == task["root_api"]
            versions = f"{task['from']} to {task['to']}"
            print(
                f"| {task['id']} | {versions} | {task['root_api']} | {first} | {evidence['seconds']:.2f} | {tokens} |"
            )
        run("verify", HERE / "tasks.jsonl", HERE / "fixes.jsonl", "-o", Path(folder, "run"))
        broken = [it for it in read_lines(Path(folder, "run/verdicts.jsonl")) if it["outcome"] != "pass"]
    print(f"\nThe root API ranks first in {found} of {len(tasks)}. Reference fixes that fail: {broken}")
    return int(bool(broken))


if __name__ == "__main__":
    sys.exit(main())
