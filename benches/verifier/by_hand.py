"""Judges a candidate as one would without Throwback: with Maven, or with `javac` and a new JVM."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from judging import ROOT, Json

sys.path.append(str(ROOT / "scripts"))
from confirm_with_maven import copy_project, maven_test_command, read_reports, with_method

DEPENDENCY_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"
CONSOLE = "org.junit.platform:junit-platform-console-standalone:1.10.2"
# The quickest for runs this short.
JVM_FLAGS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
PATIENCE_SECONDS = 600


class Workshop:
    """A copy of one project, built once, as it would be on a desk."""

    def __init__(self, task: Json, folder: Path) -> None:
        self.folder = copy_project(Path(task["project"]), folder)
        goals = [f"{DEPENDENCY_PLUGIN}:build-classpath", "-Dmdep.outputFile=target/classpath"]
        goals += [f"{DEPENDENCY_PLUGIN}:copy", f"-Dartifact={CONSOLE}", "-DoutputDirectory=target/console"]
        # Running a test makes Maven fetch what it needs for that.
        if (done := self.run([*maven_test_command(task["exceptional_tests"]), *goals])).returncode != 0:
            sys.exit(f"{done.stdout[-2000:].decode(errors='replace')}\nerror: Maven cannot test {task['project']}")
        libraries = (self.folder / "target/classpath").read_text(encoding="utf-8")
        self.classpath = f"target/test-classes:target/classes:{libraries}"
        self.is_junit_5 = "junit-jupiter" in libraries
        if not self.is_junit_5:
            self.run(["javac", "-d", "target/console", "-cp", libraries, str(Path(__file__).parent / "RunJUnit4.java")])
        self.built = shutil.copytree(self.folder / "target", folder.with_suffix(".built"))

    def run(self, command: list[str]) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(command, cwd=self.folder, capture_output=True, timeout=PATIENCE_SECONDS, check=False)

    def judge(self, task: Json, method: str, tests: list[str]) -> tuple[str, float, float]:
        """The tier that Maven finds, its seconds, and those of `javac` and `java`."""
        file = self.folder / task["file"]
        original = file.read_bytes()
        # Latin-1 keeps every byte. The escapes make the method the same in any encoding.
        escaped = re.sub(
            r"[^\0-\x7f]", lambda it: "\\u" + it[0].encode("utf-16-be").hex("u", 2).replace("u", "\\u"), method
        )
        file.write_bytes(with_method(original.decode("latin-1"), task["reference"], escaped).encode("latin-1"))
        try:
            shutil.rmtree(self.folder / "target/surefire-reports", ignore_errors=True)
            start = time.monotonic()
            self.run_fresh(task["file"], tests)
            middle = time.monotonic()
            log = self.run([*maven_test_command(tests), "--offline"]).stdout
            return self.tier(task, log), time.monotonic() - middle, middle - start
        finally:
            file.write_bytes(original)
            shutil.rmtree(self.folder / "target")
            shutil.copytree(self.built, self.folder / "target")

    def tier(self, task: Json, log: bytes) -> str:
        if b"COMPILATION ERROR" in log or b"Compilation failure" in log:
            return "none"
        passed = read_reports(self.folder)
        if not passed:
            sys.exit(f"{log[-2000:].decode(errors='replace')}\nerror: Maven ran no test of {task['id']}")
        if not all(passed.get(test) for test in task["exceptional_tests"]):
            return "compiled"
        return "user" if all(passed.get(test) for test in task["normal_tests"]) else "exceptional"

    def run_fresh(self, file: str, tests: list[str]) -> None:
        shutil.rmtree(self.folder / "target/candidate", ignore_errors=True)
        flags = [f"-J{flag}" for flag in JVM_FLAGS] + ["-proc:none", "-encoding", "latin1", "-d", "target/candidate"]
        if self.run(["javac", *flags, "-cp", self.classpath, file]).returncode != 0:
            return
        java = ["java", *JVM_FLAGS, "-ea", "-cp"]
        if self.is_junit_5:
            launcher = ["org.junit.platform.console.ConsoleLauncher", "execute", "--include-engine=junit-jupiter"]
            # It stops at once at a test with parameters, which it cannot find by name. That only favours it.
            selection = [f"--select-method={test}" for test in tests]
            self.run([*java, f"target/candidate:target/console/*:{self.classpath}", *launcher, *selection])
        else:
            self.run([*java, f"target/candidate:target/console:{self.classpath}", "RunJUnit4", *tests])
