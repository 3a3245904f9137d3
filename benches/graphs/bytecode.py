"""Looks for each branch of a graph in the compiled code, by the lines that `javap` gives for its instructions."""

import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from drawing import Method

ENDS = re.compile(r"goto|[a-z]?return|athrow|tableswitch|lookupswitch")
# From each instruction, where control can go next; and each instruction's line.
Code = tuple[dict[int, set[int]], dict[int, int]]


def compiled(classes: list[Path]) -> Iterator[Code]:
    listing = subprocess.run(["javap", "-c", "-l", "-p", *classes], capture_output=True, check=True).stdout
    for text in listing.decode(errors="replace").split("    Code:\n")[1:]:
        found = re.findall(r"^ +(\d+): ([a-z]\w*) *(\{[^}]*|\d*)", text, re.M)
        places = [int(it[0]) for it in found]
        nexts: dict[int, set[int]] = defaultdict(set)
        for (place, name, operand), after in zip(found, [*places[1:], None], strict=True):
            if name.startswith(("if", "goto")) or name.endswith("switch"):
                nexts[int(place)] |= {int(it) for it in re.findall(r"(?:^|: )(\d+)$", operand, re.M)}
            if after is not None and not ENDS.match(name):
                nexts[int(place)].add(after)
        for start, end, handler in re.findall(r"^ +(\d+) +(\d+) +(\d+) +(?:Class|any)", text, re.M):
            for place in (it for it in places if int(start) <= it < int(end)):
                nexts[place].add(int(handler))
        table = sorted((int(place), int(line)) for line, place in re.findall(r"line (\d+): (\d+)", text))
        if table:
            yield nexts, {it: max(entry for entry in table if entry[0] <= it)[1] for it in places}


def branches(method: Method, codes: list[Code]) -> Iterator[tuple[dict[str, int], bool]]:
    """Each edge of a node that has several, with whether the compiled code has it."""
    nodes, edges = method.graph["nodes"], method.graph["edges"]
    spans = {node["id"]: set(range(node["line"], node["last_line"] + 1)) for node in nodes[1:-1]}
    all_lines = set().union(*spans.values())
    nexts, lines = max(codes, key=lambda code: len(all_lines & set(code[1].values())), default=({}, {}))
    places = {node: {place for place, line in lines.items() if line in span} for node, span in spans.items()}

    def with_code(node: int, seen: frozenset[int] = frozenset()) -> set[int]:
        """A bare declaration or an endless loop's header has no instruction, and a jump is often folded away."""
        is_passed = node in spans and (not places[node] or nodes[node]["text"].startswith(("break", "continue")))
        onward = [it["to"] for it in edges if it["from"] == node and it["to"] not in seen] if is_passed else []
        return {node}.union(*(with_code(it, seen | {node}) for it in onward))

    for edge in edges:
        if len({it["to"] for it in edges if it["from"] == edge["from"]}) < 2:
            continue
        own, reached = places.get(edge["from"], set()), set[int]()
        frontier = {after for place in own for after in nexts.get(place, ())}
        while frontier:
            reached |= frontier
            between = (it for it in frontier if lines[it] not in all_lines)
            frontier = {after for place in between for after in nexts.get(place, ())} - reached
        ends = any(not nexts.get(place) for place in reached | own)
        yield edge, any(reached & places[it] if it in places else ends for it in with_code(edge["to"]))
