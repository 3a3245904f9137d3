"""Logs each call from the project into the library. Python runs it at start-up, since it is first on the path."""

from __future__ import annotations

import dis
import inspect
import json
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any

SETTINGS = json.loads(os.environ["THROWBACK_RECORDER"])
PROJECT = SETTINGS["project"] + os.sep
LIBRARY = tuple(SETTINGS["library"])
MAX_DEPTH, MAX_ITEMS, MAX_CHARS = 4, 20, 200
MAX_WRAPPERS = 2
# A loop may call a million times, and its first calls tell as much.
MAX_CALLS_PER_LINE = 200
RETURNS = {code for name, code in dis.opmap.items() if name in ("RETURN_VALUE", "RETURN_CONST")}
SUSPENDABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

counts: dict[tuple[str, int], int] = {}
described: set[CodeType] = set()


def log(record: dict[str, Any]) -> None:
    with open(os.path.join(SETTINGS["log"], f"{os.getpid()}.jsonl"), "a", encoding="utf-8") as file:
        file.write(json.dumps(record) + "\n")


def show(value: Any, depth: int = 0) -> str:
    """A library's private state differs between any two versions, so only what an object shows of itself counts."""
    kind, deeper = type(value), depth + 1
    name = "" if kind in (list, tuple, dict, set) else kind.__name__
    try:
        if depth >= MAX_DEPTH:
            return "..."
        if isinstance(value, dict):
            items = sorted(f"{show(key, deeper)}: {show(item, deeper)}" for key, item in value.items())
            return name + "{" + ", ".join(items[:MAX_ITEMS]) + "}"
        if isinstance(value, (set, frozenset)):
            return name + "{" + ", ".join(sorted(show(item, deeper) for item in value)[:MAX_ITEMS]) + "}"
        if isinstance(value, (list, tuple)):
            fields = [f"{field}=" for field in getattr(kind, "_fields", ())] or [""] * MAX_ITEMS
            inside = ", ".join(field + show(value[place], deeper) for place, field in enumerate(fields[: len(value)]))
            return f"{name}({inside})" if isinstance(value, tuple) else f"{name}[{inside}]"
        if inspect.isroutine(value) or inspect.isclass(value):
            return f"<{getattr(value, '__name__', name)}>"
        text = repr(value)
        return f"<{name}>" if " at 0x" in text else text[:MAX_CHARS]
    except Exception:
        return f"<{name}>"


def subject_of(frame: FrameType) -> tuple[str, CodeType]:
    """The name and the code of what was called, which for a decorator's wrapper is the function that it wraps."""
    code = frame.f_code
    name = f"{frame.f_globals.get('__name__')}.{getattr(code, 'co_qualname', code.co_name)}"
    for value in frame.f_locals.values() if "<locals>" in name else ():
        if inspect.isfunction(value) and value.__code__.co_filename.startswith(LIBRARY):
            code, name = value.__code__, f"{value.__module__}.{value.__qualname__}"
            break
    return name.removesuffix(".__init__").removesuffix(".__new__"), code


def site_of(frame: FrameType) -> tuple[str, int] | None:
    """Where the project made this call, perhaps through another package's wrapper, unless the library made it."""
    caller = frame.f_back
    for _ in range(MAX_WRAPPERS + 1):
        if caller is None or (file := caller.f_code.co_filename).startswith((*LIBRARY, "<frozen")):
            break
        if not file.startswith("<") and os.path.abspath(file).startswith(PROJECT):
            return os.path.abspath(file)[len(PROJECT) :], caller.f_lineno
        caller = caller.f_back
    return None


def arguments_of(frame: FrameType) -> str:
    """Without None and truth values, which are mostly the library's own defaults."""
    names, rest, keywords, values = inspect.getargvalues(frame)
    found = [values.get(name) for name in names if name not in ("self", "cls")]
    found += [*values.get(rest or "", ()), *values.get(keywords or "", {}).values()]
    return ", ".join(show(it) for it in found if it is not None and not isinstance(it, bool))


def on_call(frame: FrameType, event: str, _: Any) -> Any:
    code = frame.f_code
    if not code.co_filename.startswith(LIBRARY) or code.co_name == "<module>" or not (site := site_of(frame)):
        return None
    counts[site] = counts.get(site, 0) + 1
    if counts[site] > MAX_CALLS_PER_LINE:
        return None
    api, defined = subject_of(frame)
    if defined not in described:
        described.add(defined)
        log({"definition": api, "file": defined.co_filename, "line": defined.co_firstlineno})
    call = {"api": api, "file": site[0], "line": site[1], "arguments": arguments_of(frame)}
    raised = None

    def on_event(frame: FrameType, event: str, value: Any) -> Any:
        nonlocal raised
        if event == "exception":
            raised = value[1]
        # Python reports the end of a call that raises as a return of None.
        elif event == "return" and code.co_code[frame.f_lasti] in RETURNS:
            made = frame.f_locals.get(code.co_varnames[0]) if code.co_name == "__init__" else value
            log({**call, "ending": "returns", "value": show(made)})
        elif event == "return" and raised is not None and not isinstance(raised, StopIteration):
            log({**call, "ending": "raises", "value": f"{type(raised).__name__}: {raised}"[:MAX_CHARS]})
        elif event == "return" and code.co_flags & SUSPENDABLE == inspect.CO_GENERATOR:
            log({**call, "ending": "yields", "value": show(value)})
        return on_event

    frame.f_trace_lines = False
    return on_event


log({"process": " ".join(sys.orig_argv[1:] if hasattr(sys, "orig_argv") else [])})
threading.settrace(on_call)
sys.settrace(on_call)
