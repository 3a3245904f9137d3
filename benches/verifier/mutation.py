"""Wrong versions of a reference. It parses with a grammar of its own, so it shares no fault with Throwback."""

from collections.abc import Iterator

import tree_sitter_java
from tree_sitter import Language, Node, Parser

PARSER = Parser(Language(tree_sitter_java.language()))
HEAD = b"class A {\n"
MOVED_BOUND = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
Change = tuple[Node, str]


def descendants(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from descendants(child)


def text(node: Node) -> str:
    return (node.text or b"").decode()


def is_throw(branch: Node | None) -> bool:
    if branch is not None and branch.type == "block":
        return any(child.type == "throw_statement" for child in branch.children)
    return branch is not None and branch.type == "throw_statement"


def guards(root: Node) -> Iterator[tuple[Node, bool]]:
    """Each condition that decides a throw, with the value at which it does not throw."""
    for node in descendants(root):
        condition = node.child_by_field_name("condition")
        if node.type == "if_statement" and condition is not None:
            if is_throw(node.child_by_field_name("consequence")):
                yield condition, False
            elif is_throw(node.child_by_field_name("alternative")):
                yield condition, True


def guard_changes(root: Node) -> Iterator[tuple[str, Change]]:
    for condition, harmless in guards(root):
        yield "dropped guard", (condition, f"({str(harmless).lower()})")
        for node in descendants(condition):
            if node.type != "binary_expression":
                continue
            left, operator, right = (child for child in node.children if "comment" not in child.type)
            if text(operator) in MOVED_BOUND:
                yield "moved bound", (operator, MOVED_BOUND[text(operator)])
                step = "-" if text(operator) in ("<", ">=") else "+"
                yield "moved bound", (right, f"({text(right)}) {step} 1")
            elif text(operator) in ("&&", "||"):
                yield from (("dropped condition", (node, text(kept))) for kept in (left, right))


def other_changes(root: Node) -> Iterator[tuple[str, Change]]:
    for condition, _ in guards(root):
        yield "negated guard", (condition, f"(!{text(condition)})")
        yield "invented name", (condition, f"(isInvalid() && {text(condition)})")
    for node in descendants(root):
        if node.type == "throw_statement":
            yield "other exception", (node, "throw new UnknownError();")
        elif node.type == "expression_statement":
            yield "dropped statement", (node, ";")
    body = next(node for node in descendants(root) if node.type in ("block", "constructor_body"))
    clause = next((node for node in (body.parent or body).children if node.type == "throws"), None)
    added = "java.util.concurrent.TimeoutException"
    yield "added throws", (clause, f"{text(clause)}, {added}") if clause else (body, f"throws {added} {text(body)}")


def changed(source: bytes, change: Change) -> str:
    node, new = change
    return (source[len(HEAD) : node.start_byte] + new.encode() + source[node.end_byte : -1]).decode()


def mutants(method: str, *, guards_only: bool) -> dict[str, str]:
    """The kind of each distinct mutant, by its text."""
    source = HEAD + method.encode() + b"}"
    root = PARSER.parse(source).root_node
    changes = [*guard_changes(root), *([] if guards_only else other_changes(root))]
    return {changed(source, change): kind for kind, change in changes}


def alarms(method: str) -> dict[str, str]:
    """For each guard mutant, the method that fails as soon as the mutant's condition would differ from its own."""
    source = HEAD + method.encode() + b"}"
    root = PARSER.parse(source).root_node
    found = {}
    for _, (node, new) in guard_changes(root):
        condition = next(it for it, _ in guards(root) if it.start_byte <= node.start_byte < it.end_byte)
        before, after = source[condition.start_byte : node.start_byte], source[node.end_byte : condition.end_byte]
        own, mutated, alarm = text(condition), before.decode() + new + after.decode(), "new int[-1].length > 0"
        alarmed = f"({own} ? {mutated} || {alarm} : {mutated} && {alarm})"
        found[changed(source, (node, new))] = changed(source, (condition, alarmed))
    return found
