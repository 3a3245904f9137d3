"""Graphs every method of the projects, and holds the graphs against running tests and against compiled code."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / "verifier"), str(Path(__file__).parents[2] / "scripts")]
import bytecode
import steps
from confirm_with_maven import copy_project
from drawing import Method, methods, sources
from judging import ROOT


def describe(method: Method, one: int, other: int) -> str:
    nodes = {it["id"]: f"{it['line']}: {it['text'][:60]}" for it in method.graph["nodes"]}
    return f"  {method.file.name}: {nodes.get(one, f'line {-one}')}  ->  {nodes.get(other, f'line {-other}')}"


def against_bytecode(project: Path, drawn: list[Method]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["javac", "-nowarn", "-g", "-encoding", "latin1", "-d", folder, *sources(project)], check=True)
        judged = []
        for file in sources(project):
            package = Path(folder, file.parent.relative_to(project / "src/main/java"))
            classes = [*package.glob(f"{file.stem}.class"), *package.glob(f"{file.stem}$*.class")]
            codes = list(bytecode.compiled(classes)) if classes else []
            judged += [(one, *it) for one in drawn if one.file == file for it in bytecode.branches(one, codes)]
    lacking = [describe(method, edge["from"], edge["to"]) for method, edge, is_there in judged if not is_there]
    print(f"The compiled code lacks {len(lacking)} of {len(judged)} branches", *lacking, sep="\n")
    return len(lacking)


def against_tests(project: Path, drawn: list[Method]) -> int:
    edges = {(number, it["from"], it["to"]) for number, method in enumerate(drawn) for it in method.graph["edges"]}
    seen = steps.observe(project, drawn)
    lacking = [describe(drawn[number], one, other) for number, one, other in sorted(seen - edges)]
    print(f"The graphs lack {len(lacking)} of {len(seen)} steps that the tests take", *lacking, sep="\n")
    return len(lacking)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path, help="Maven projects of one module")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/throwback")
    parser.add_argument("--run", action="store_true", help="check them, too; their main code must need no library")
    args, faults = parser.parse_args(), 0
    for original in args.projects:
        with tempfile.TemporaryDirectory() as folder:
            project = copy_project(original, Path(folder, "project"))
            drawn = [method for file in sources(project) for method in methods(args.binary, file)]
            print(f"{original.name}: {len(drawn)} methods have a graph", flush=True)
            if args.run:
                faults += against_bytecode(project, drawn) + against_tests(project, drawn)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
