"""Strips the guards of several methods of a project at once, retrofits it with no hint, and has Maven check that."""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

sys.path += [str(Path(__file__).parents[1] / "verifier"), str(Path(__file__).parents[2] / "scripts")]
from confirm_with_maven import copy_project, with_method
from judging import Json, common_arguments, read_tasks


def maven_failures(project: Path) -> set[str]:
    skips = [f"-D{plugin}.skip=true" for plugin in ("rat", "jacoco", "animal.sniffer", "enforcer", "checkstyle")]
    command = ["mvn", "--batch-mode", "--quiet", "clean", "test", "-Dmaven.test.failure.ignore", *skips]
    if (done := subprocess.run(command, cwd=project, capture_output=True, check=False)).returncode != 0:
        sys.exit(f"{done.stdout[-2000:].decode(errors='replace')}\nerror: Maven cannot test the project")
    reports = project.glob("**/surefire-reports/TEST-*.xml")
    cases = [case for report in reports for case in ElementTree.parse(report).iter("testcase")]
    failed = [case for case in cases if case.find("failure") is not None or case.find("error") is not None]
    print(f"Maven: {len(failed)} of {len(cases)} tests fail", flush=True)
    return {f"{case.attrib['classname']}#{case.attrib['name'].split('(')[0].split('[')[0]}" for case in failed}


def has_only_guards(task: Json) -> bool:
    """Without another kind of throw a method may not compile, and then Maven can run no test if it stays unsolved."""
    ifs, throws, catches = (
        len(re.findall(word, task["reference"])) - len(re.findall(word, task["stripped"]))
        for word in (r"\bif \(", r"\bthrow ", r"\bcatch \(")
    )
    return ifs >= throws and catches == 0


def main() -> int:
    parser = common_arguments(__doc__)
    parser.add_argument("--project", required=True, help="a part of its folder's name")
    parser.add_argument("--count", type=int, default=10)
    args, flags = parser.parse_known_args()
    tasks = [task for _, task in sorted(read_tasks(args.files).items()) if args.project in task["project"]]
    tasks = random.Random(args.seed).sample(list(filter(has_only_guards, tasks)), args.count)
    with tempfile.TemporaryDirectory() as folder:
        project = copy_project(Path(tasks[0]["project"]), Path(folder, "project"))
        failing_anyway = maven_failures(project)
        for task in tasks:
            # Latin-1 keeps every byte.
            file = project / task["file"]
            text = with_method(file.read_bytes().decode("latin-1"), task["reference"], task["stripped"])
            file.write_bytes(text.encode("latin-1"))

        start = time.monotonic()
        command = [args.binary, "retrofit", project, "--json", "--write", *flags]
        result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
        print(result["diff"], f"Retrofit took {time.monotonic() - start:.0f} s", sep="\n")
        stripped = {task["id"] for task in tasks}
        found = {method["id"] for method in result["methods"]}
        solved = {method["id"] for method in result["methods"] if method["solved"]}
        changed = {method["id"] for method in result["methods"] if method["changed"]}
        print(f"Found {len(found & stripped)} of {len(stripped)}, and solved {len(solved & stripped)}")
        print(f"Missed: {sorted(stripped - found)}\nAlso found: {sorted(found - stripped)}")
        print(f"Changed, though not stripped: {sorted(changed - stripped)}")

        failing, unsolved = maven_failures(project) - failing_anyway, set(result["unsolved_tests"])
        left_alone = {it["test"] for it in result["other_failures"]} & failing
        differing = failing ^ (unsolved | left_alone)
        print(f"Reported as unsolved: {len(unsolved)} tests, and as left alone: {sorted(left_alone)}")
        print(f"Maven differs on: {sorted(differing)}")
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
