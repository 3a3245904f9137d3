"""Counts the guard mutants that pass a task's own tests, and those of them that its tool tests catch."""

from collections import Counter

from judging import Candidate, Json, common_arguments, fenced, read_tasks, verify
from mutation import alarms, mutants


def is_caught(verdict: Json) -> bool:
    """The statement that a mutant lacks is no test's catch."""
    difference = verdict["metrics"].get("difference")
    return verdict["outcome"] != "pass" or difference not in ("no_difference_found", "destroyed_code")


def main() -> None:
    parser = common_arguments(__doc__)
    parser.add_argument("--missed", action="store_true", help="print each mutant that is not caught")
    args = parser.parse_args()
    tasks = read_tasks(args.files)
    with_tests = [task for task in tasks.values() if task.get("tool_test_counts")]
    made = sum((Counter(task["tool_test_counts"]) for task in with_tests), Counter[str]())
    print(f"{len(with_tests)} of {len(tasks)} tasks have tool tests that throw: {dict(made)}\n")

    candidates = [
        Candidate(name, kind, fenced(method))
        for name, task in tasks.items()
        for method, kind in mutants(task["reference"], guards_only=True).items()
    ]
    judged = list(zip(candidates, verify(args.binary, tasks, candidates), strict=True))
    survivors = {it: verdict for it, verdict in judged if verdict["reached"] in ("user", "tools")}
    missed = [it for it, verdict in survivors.items() if not is_caught(verdict)]
    alarm_of = {
        fenced(mutant): fenced(alarm) for task in tasks.values() for mutant, alarm in alarms(task["reference"]).items()
    }
    alarmed = verify(args.binary, tasks, [Candidate(it.task, it.kind, alarm_of[it.answer]) for it in missed])
    masked = {
        it for it, verdict in zip(missed, alarmed, strict=True) if verdict["reached"] != "none" and is_caught(verdict)
    }

    counts: dict[str, Counter[str]] = {}
    for candidate, verdict in judged:
        passes = candidate in survivors
        found = {
            "Mutants": True,
            "Pass the user's tests": passes,
            "Fail a tool test that throws": passes and verdict["outcome"] != "pass",
            "Fail any tool test": passes and is_caught(verdict),
            "Masked": candidate in masked,
            "Harness errors": verdict["outcome"] == "harness_error",
        }
        for kind in (candidate.kind, "all"):
            counts.setdefault(kind, Counter()).update({column: int(value) for column, value in found.items()})
    for it in missed if args.missed else []:
        changed = set(it.answer.split("\n")[1:-1]) - set(tasks[it.task]["reference"].split("\n"))
        print(f"{'masked' if it in masked else 'missed'} in {it.task}: {' '.join(map(str.strip, changed))}")

    columns = list(counts["all"])
    print("| Kind |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
    for kind, row in sorted(counts.items(), reverse=True):
        print(f"| {kind} |", " | ".join(str(row[column]) for column in columns), "|")


if __name__ == "__main__":
    main()
