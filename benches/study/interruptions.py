"""Checks that a study gives the same samples and verdicts when it is killed at random, or split under Slurm."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KILLS = 10
SHARDS = 3


def records(folder: Path) -> list[str]:
    files = [file for name in ("samples", "verdicts") for file in folder.glob(f"**/{name}.jsonl")]
    lines = (line for file in files for line in file.read_text(encoding="utf-8").split("\n") if line)
    return sorted(json.dumps(json.loads(line), sort_keys=True) for line in lines)


def progress(folder: Path) -> int:
    files = [folder / f"{name}.jsonl" for name in ("samples", "verdicts")]
    return sum(file.read_bytes().count(b"\n") for file in files if file.exists())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/throwback")
    parser.add_argument("--slurm", action="store_true", help="also split it with sbatch")
    parser.add_argument("--keep", type=Path, help="a folder for the straight run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as name:
        straight, killed, split = args.keep or Path(name, "straight"), Path(name, "killed"), Path(name, "split")
        command = [args.binary, "eval", args.study, "--output"]
        subprocess.run([*command, straight], check=True)
        expected, rng, kills = records(straight), random.Random(0), 0

        # By records written and not by the clock, so that the kills fall all through the run.
        for count in sorted(rng.sample(range(len(expected) - 1), KILLS)):
            with subprocess.Popen([*command, killed], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                while progress(killed) < count and process.poll() is None:
                    time.sleep(0.005)
                time.sleep(rng.random() / 10)
                kills += process.poll() is None
                process.kill()
        subprocess.run([*command, killed], check=True, capture_output=True)
        results = {f"Killed {kills} times": records(killed)}

        if args.slurm:
            job = ["sbatch", "--wait", f"--array=1-{SHARDS}", f"--output={name}/%a.log", f"{ROOT}/scripts/study.sbatch"]
            environment = {**os.environ, "THROWBACK": str(args.binary.resolve())}
            subprocess.run([*job, args.study, split], check=True, env=environment)
            results[f"Split in {SHARDS}"] = records(split)
    for way, found in results.items():
        print(f"{way}: {len(found)} records, of {len(expected)}; these differ: {sorted(set(found) ^ set(expected))}")
    return int(any(found != expected for found in results.values()))


if __name__ == "__main__":
    sys.exit(main())
