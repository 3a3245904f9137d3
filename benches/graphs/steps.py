"""Runs a project's tests under Maven with a probe on each statement and condition, to see the steps between them."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from drawing import Method, read
from tree_sitter import Node

RECORDER = Path(__file__).with_name("Steps.java")
LOOPS = ("for_statement", "enhanced_for_statement", "while_statement", "do_statement")
SIMPLE = ("expression", "return", "break", "continue", "throw", "assert", "synchronized")
STATEMENTS = {f"{kind}_statement" for kind in SIMPLE} | {"local_variable_declaration", "switch_expression"}
HOLDERS = ("block", "constructor_body", "switch_block_statement_group", "labeled_statement", "if_statement", *LOOPS)
# A place in bytes, the order among insertions there, and the text.
Insertion = tuple[int, float, str]


def own_nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children if node.type not in ("class_body", "lambda_expression") else []:
        yield from own_nodes(child)


def loop_of(jump: Node) -> Node | None:
    label, node = (jump.named_children[0].text if jump.named_children else None), jump.parent
    while node is not None and not (node.type in LOOPS and label in (None, (node.parent or node).children[0].text)):
        node = node.parent
    return node


def insertions(method: Method, number: int) -> Iterator[Insertion]:
    ids = {(node["line"] - 1, node["column"] - 1): node["id"] for node in method.graph["nodes"][1:-1]}

    def step(node: Node) -> str:
        """A statement without a node gets one that no edge has."""
        return f"steps.Steps.to($last, {number}, {ids.get(tuple(node.start_point), -node.start_point.row - 1)})"

    body = method.body
    delegation = next((it for it in body.children if it.type == "explicit_constructor_invocation"), None)
    start = delegation.end_byte if delegation else body.start_byte + 1
    yield start, -9, f"final int[] $last = {{{1 if delegation else 0}}};"
    for node in (it for it in own_nodes(body) if it.start_byte >= start and it.parent is not None):
        parent, condition, inner = node.parent, node.child_by_field_name("condition"), node.child_by_field_name("body")
        is_in_header = parent.type in LOOPS and node != parent.child_by_field_name("body")
        if node.type in STATEMENTS and parent.type in HOLDERS and not is_in_header:
            is_alone = parent.type in ("if_statement", *LOOPS)
            loop = loop_of(node) if node.type == "continue_statement" else None
            again = f"{step(loop)};" if loop is not None and loop.type == "enhanced_for_statement" else ""
            at = parent.start_byte if parent.type == "labeled_statement" else node.start_byte
            yield at, 2, f"{'{' * is_alone}{step(node)};{again}"
            yield node.end_byte, -8, "}" * is_alone
        elif node.type == "resource" and (value := node.child_by_field_name("value")) is not None:
            yield value.start_byte, 0, f"!{step(node)} ? null : "
        elif node.type == "enhanced_for_statement" and inner is not None:
            value = node.child_by_field_name("value") or node
            yield value.start_byte, 0, f"!{step(node)} ? null : "
            yield inner.start_byte, 1, "{ if (true) { "
            yield inner.end_byte, -node.start_byte / 1e9, f" }} {step(node)}; }}"
        elif node.type in ("if_statement", *LOOPS):
            header = next(it for it in node.children if it.type == "while") if node.type == "do_statement" else node
            words = b"" if condition is None else (condition.text or b"")
            if condition is not None and words.strip(b"()") != b"true":
                # Both arms are the condition, which keeps what it is known to assign.
                yield condition.start_byte, 0, f"({step(header)} ? {words.decode()}\n : "
                yield condition.end_byte, -9, ")"
            elif inner is not None:
                is_last = node.type == "do_statement"
                yield inner.start_byte, 1, "{ if (true) { " if is_last else f"{{ {step(header)}; {{"
                yield inner.end_byte, -node.start_byte / 1e9, f"}} {step(header)}; }}" if is_last else "} }"


def observe(project: Path, methods: list[Method]) -> set[tuple[int, int, int]]:
    """Each is the number of a method and two of its nodes. `project` is a copy, and is changed."""
    for file in {method.file for method in methods}:
        text = read(file)
        found = [it for number, one in enumerate(methods) if one.file == file for it in insertions(one, number)]
        for at, _, inserted in sorted(found, key=lambda it: it[:2], reverse=True):
            text = text[:at] + inserted.encode() + text[at:]
        file.write_bytes(text.decode().encode("latin-1"))
    recorder = project / "src/main/java/steps/Steps.java"
    recorder.parent.mkdir()
    recorder.write_bytes(RECORDER.read_bytes())
    skips = [f"-D{plugin}.skip=true" for plugin in ("rat", "jacoco", "animal.sniffer", "enforcer", "checkstyle")]
    command = ["mvn", "--batch-mode", "test", "-Dmaven.test.failure.ignore", *skips]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stdout[-3000:]}\nerror: Maven cannot test the project")
    print([line for line in done.stdout.splitlines() if "Tests run:" in line][-1])
    rows = (line.split() for line in (project / "steps.txt").read_text().splitlines())
    return {(int(method), int(one), int(other)) for method, one, other in rows}
