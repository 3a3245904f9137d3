#!/usr/bin/env python3
"""Checks mined tasks with Maven alone: the reference passes its tests, and the stripped method does not.

It shares no code with Throwback's verifier. It works on copies, and reads Surefire's reports, not exit codes.
Exit status: 0 all confirmed; 1 some are not; 2 bad usage or input.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

SKIPPED_CHECKS = ["rat", "enforcer", "checkstyle", "jacoco", "animal.sniffer", "maven.buildNumber"]
# Old releases of this plugin fail on JDK 15 and later. It writes only a manifest.
BUNDLE_PLUGIN = re.compile(
    r"<plugin>\s*<groupId>org\.apache\.felix</groupId>\s*<artifactId>maven-bundle-plugin<.*?</plugin>", re.DOTALL
)
TIME_LIMIT_SECONDS = 1800


@dataclass(frozen=True)
class Task:
    id: str
    project: Path
    file: str
    reference: str
    stripped: str
    exceptional_tests: list[str]
    normal_tests: list[str]


def read_tasks(path: Path) -> list[Task]:
    tasks = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            record["project"] = path.parent / record["project"]
            tasks.append(Task(**{field: record[field] for field in Task.__annotations__}))
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path}:{number}: not a task ({error}); `throwback mine` writes them") from error
    return tasks


def draw(files: list[list[Task]], count: int, seed: int) -> list[Task]:
    """Takes from each file in turn, so that a small project is not drowned out."""
    shuffled = [random.Random(seed).sample(tasks, len(tasks)) for tasks in files]
    return [tasks[turn] for turn in range(count) for tasks in shuffled if turn < len(tasks)][:count]


def with_method(source: str, reference: str, method: str) -> str:
    """Finds the reference by its text, whatever its indentation, line ends and encoding."""
    pattern = re.sub(r"[^\0-\x7f]", ".{1,4}?", r"\s+".join(map(re.escape, reference.split())))
    places = list(re.finditer(pattern, source))
    if len(places) != 1:
        raise ValueError(f"a source holds this reference {len(places)} times, not once:\n{reference}")
    return source[: places[0].start()] + method + source[places[0].end() :]


def copy_project(project: Path, copy: Path) -> Path:
    shutil.copytree(project, copy, ignore=leave_out_build_output)
    pom = copy / "pom.xml"
    pom.write_bytes(BUNDLE_PLUGIN.sub("", pom.read_bytes().decode("latin-1")).encode("latin-1"))
    return copy


def maven_test_command(tests: list[str]) -> list[str]:
    methods: defaultdict[str, list[str]] = defaultdict(list)
    for test in tests:
        owner, method = test.split("#")
        # Surefire finds JUnit 4's parameterized cases only by the second form.
        methods[owner] += [method, f"{method}[*]"]
    selection = ",".join(f"{owner}#{'+'.join(names)}" for owner, names in methods.items())
    command = ["mvn", "--batch-mode", "test", f"-Dtest={selection}", "-Dsurefire.failIfNoSpecifiedTests=false"]
    return [*command, "-DfailIfNoTests=false", *(f"-D{check}.skip=true" for check in SKIPPED_CHECKS)]


def run_maven(task: Task, tests: list[str], encoding: str, *, stripped: bool) -> tuple[dict[str, bool], str]:
    """Returns whether each test that ran passed, and Maven's output."""
    with tempfile.TemporaryDirectory() as folder:
        copy = copy_project(task.project, Path(folder, "project"))
        if stripped:
            file = copy / task.file
            file.write_bytes(
                with_method(file.read_bytes().decode(encoding), task.reference, task.stripped).encode(encoding)
            )
        command = maven_test_command(tests)
        done = subprocess.run(command, cwd=copy, capture_output=True, timeout=TIME_LIMIT_SECONDS, check=False)
        return read_reports(copy), done.stdout.decode(errors="replace")


def leave_out_build_output(_folder: str, names: list[str]) -> list[str]:
    return ["target", ".git"] if "pom.xml" in names else []


def read_reports(project: Path) -> dict[str, bool]:
    passed: dict[str, bool] = {}
    for report in project.rglob("surefire-reports/TEST-*.xml"):
        for case in ElementTree.parse(report).iter("testcase"):
            method = re.split(r"[^\w$]", case.get("name", ""))[0]
            test = f"{case.get('classname')}#{method}"
            is_clean = not any(child.tag in ("failure", "error", "skipped") for child in case)
            passed[test] = passed.get(test, True) and is_clean
    return passed


def confirm(task: Task, encoding: str) -> tuple[bool, str]:
    tests = task.exceptional_tests + task.normal_tests
    passed, log = run_maven(task, tests, encoding, stripped=False)
    if missed := [test for test in tests if not passed.get(test)]:
        return False, f"the reference does not pass {missed[0]}\n{log[-2000:]}"
    said = f"the reference passes {len(tests)} tests; the stripped method"
    passed, log = run_maven(task, task.exceptional_tests, encoding, stripped=True)
    if error := re.search(rf"\[ERROR] .*{re.escape(task.file)}:\[\d+,\d+] (.*)", log):
        return True, f"{said} does not compile ({error[1]})"
    failed = [test for test in task.exceptional_tests if passed.get(test) is False]
    return bool(failed), f"{said} fails {len(failed)} of {len(task.exceptional_tests)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", metavar="TASKS", nargs="+", type=Path, help="files from `throwback mine`")
    parser.add_argument("--count", type=int, default=20, help="tasks to check (default: 20)")
    parser.add_argument("--seed", type=int, default=0, help="decides which (default: 0)")
    parser.add_argument("--encoding", default="utf-8", help="of the Java sources (default: utf-8)")
    args = parser.parse_args()
    try:
        tasks = draw([read_tasks(file) for file in args.files], args.count, args.seed)
        if not tasks:
            parser.error("there is no task to check")
        confirmed = 0
        for task in tasks:
            is_confirmed, account = confirm(task, args.encoding)
            confirmed += is_confirmed
            print("ok " if is_confirmed else "BAD", f"{task.id}: {account}", flush=True)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        parser.exit(2, f"error: {error}\n")
    print(f"Maven confirms {confirmed} of {len(tasks)} tasks")
    return int(confirmed < len(tasks))


if __name__ == "__main__":
    sys.exit(main())
