"""Counts the guard mutants that pass a task's own tests, and those of them that its tool tests catch."""

from collections import Counter

from judging import Candidate, common_arguments, fenced, read_tasks, verify
from mutation import mutants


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
    counts: dict[str, Counter[str]] = {}
    for candidate, verdict in zip(candidates, verify(args.binary, tasks, candidates), strict=True):
        passes = verdict["reached"] in ("user", "tools")
        # The statement that a mutant lacks is no test's catch.
        is_seen = passes and verdict["metrics"]["difference"] not in ("no_difference_found", "destroyed_code")
        is_failed = passes and verdict["outcome"] != "pass"
        found = {"Mutants": True, "Pass the user's tests": passes, "Fail a tool test that throws": is_failed}
        found |= {"Fail any tool test": is_seen or is_failed, "Harness errors": verdict["outcome"] == "harness_error"}
        for kind in (candidate.kind, "all"):
            counts.setdefault(kind, Counter()).update({column: int(value) for column, value in found.items()})
        if args.missed and passes and not found["Fail any tool test"]:
            changed = set(candidate.answer.split("\n")[1:-1]) - set(tasks[candidate.task]["reference"].split("\n"))
            print(f"missed in {candidate.task}: {' '.join(line.strip() for line in changed)}")

    columns = list(counts["all"])
    print("| Kind |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
    for kind, row in sorted(counts.items(), reverse=True):
        print(f"| {kind} |", " | ".join(str(row[column]) for column in columns), "|")


if __name__ == "__main__":
    main()
