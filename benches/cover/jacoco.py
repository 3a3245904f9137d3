"""Runs `cover` on a copy of a project, and has JaCoCo under Maven measure the coverage before and after."""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / "verifier"), str(Path(__file__).parents[2] / "scripts")]
from confirm_with_maven import copy_project
from judging import ROOT

JACOCO = "org.jacoco:jacoco-maven-plugin:0.8.12"


def maven(project: Path, *goals: str, java_options: str = "") -> str:
    skips = [f"-D{plugin}.skip=true" for plugin in ("rat", "animal.sniffer", "enforcer", "checkstyle")]
    command = ["mvn", "--batch-mode", *goals, "-Dmaven.test.failure.ignore", "-P!jacoco", *skips]
    env = {**os.environ, "JAVA_TOOL_OPTIONS": f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} {java_options}"}
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stdout[-3000:]}\nerror: Maven cannot test the project")
    return done.stdout


def covered_lines(project: Path) -> int:
    agent = re.findall(r"argLine set to (.*)", maven(project, "clean", f"{JACOCO}:prepare-agent"))[0]
    # Not by `argLine`, which a POM may replace.
    log = maven(project, "test", java_options=agent)
    maven(project, f"{JACOCO}:report")
    with (project / "target/site/jacoco/jacoco.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    covered, missed = (sum(int(row[column]) for row in rows) for column in ("LINE_COVERED", "LINE_MISSED"))
    print([line for line in log.splitlines() if "Tests run:" in line][-1])
    print(f"JaCoCo: {covered} of {covered + missed} lines", flush=True)
    return covered


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `throwback cover`.")
    parser.add_argument("project", type=Path, help="a Maven project of one module")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/throwback")
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        project = copy_project(args.project, Path(folder, "project"))
        before = covered_lines(project)
        command = [args.binary, "cover", project, "--json", "--write", *flags]
        print(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["diff"])
        return int(covered_lines(project) <= before)


if __name__ == "__main__":
    sys.exit(main())
