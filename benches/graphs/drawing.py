"""Finds a project's methods with a grammar that Throwback's graphs do not use, and asks Throwback for each graph."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

sys.path.append(str(Path(__file__).parents[1] / "verifier"))
from judging import Json
from mutation import PARSER, descendants

METHODS = ("method_declaration", "constructor_declaration")


@dataclass(frozen=True)
class Method:
    file: Path
    body: Node
    graph: Json


def sources(project: Path) -> list[Path]:
    return sorted(project.glob("src/main/java/**/*.java"))


def read(file: Path) -> bytes:
    """Sources are in several encodings, and columns are counted in bytes of UTF-8."""
    return file.read_bytes().decode("latin-1").encode()


def methods(binary: Path, file: Path) -> Iterator[Method]:
    for node in descendants(PARSER.parse(read(file)).root_node):
        body, name = node.child_by_field_name("body"), node.child_by_field_name("name")
        if node.type in METHODS and body is not None and name is not None:
            place = [f"--method={(name.text or b'').decode()}", f"--line={name.start_point.row + 1}"]
            flags = ["--format=json", "--as-written", "--encoding=latin1"]
            done = subprocess.run([binary, "cfg", file, *place, *flags], capture_output=True, text=True, check=False)
            if done.returncode != 0 or done.stderr:
                sys.exit(f"{done.stderr}error: {file} has no plain graph for {place}")
            yield Method(file, body, json.loads(done.stdout))
