"""Times Throwback beside llama-server on the same GGUF file, mined prompts and sampling settings."""

import argparse
import json
import os
import random
import tempfile
from pathlib import Path

import peer
from runs import Result, Workload, run_peer, run_throwback

ABLATION_TURNS = 2
# The first of each is where the search starts. "requests" is how many prompts the server works on at once.
PEER_CHOICES = {
    "flash-attn": ["on", "off"],
    "kv": ["-no-kvu", "-kvu"],
    "spec-type": ["none", "ngram-simple", "ngram-mod"],
    "requests": ["1", "2"],
}


def describe(settings: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items())


def best_settings(llama: Path, work: Workload) -> dict[str, str]:
    """Varies one setting at a time, and keeps each change that gives more output tokens per second."""

    def rate(settings: dict[str, str]) -> float:
        result = run_peer(llama, work, settings)
        print(f"llama-server, {describe(settings)}: {result.rate():.1f} tokens/s ({result.seconds:.0f} s)", flush=True)
        return result.rate()

    best = {name: values[0] for name, values in PEER_CHOICES.items()}
    best_rate = rate(best)
    for name, values in PEER_CHOICES.items():
        for value in values[1:]:
            trial = {**best, name: value}
            if (trial_rate := rate(trial)) > best_rate:
                best, best_rate = trial, trial_rate
    return best


def compare(results: dict[str, Result]) -> None:
    """Against the first. The engines draw different samples, so the ratio per output token is the fair one."""
    baseline = next(iter(results.values()))
    header = [
        "",
        "wall time",
        "prompt tokens",
        "output tokens",
        "distinct samples",
        "peak memory",
        "speed-up",
        "per token",
    ]
    rows = [
        [
            name,
            f"{result.seconds:.1f} s",
            str(result.prompt_tokens),
            str(result.output_tokens),
            str(result.distinct_samples),
            f"{result.peak_bytes >> 20} MiB",
            f"{baseline.seconds / result.seconds:.2f}x",
            f"{result.rate() / baseline.rate():.2f}x",
        ]
        for name, result in results.items()
    ]
    peer.print_table([header, *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("tasks", type=Path, nargs="+", help="task files from `throwback mine`")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a hub id")
    parser.add_argument("--type", default="Q8_0", help="the quantization")
    parser.add_argument("--count", type=int, default=20, help="tasks to draw")
    parser.add_argument("--tuning-count", type=int, default=2, help="how many of them the peer is tuned on")
    parser.add_argument("--tuning-tokens", type=int, default=160, help="the longest answer while tuning")
    parser.add_argument("-n", type=int, default=10, help="samples of each")
    parser.add_argument("--max-tokens", type=int, default=400, help="the longest answer")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for both engines")
    parser.add_argument("--seed", type=int, default=0, help="of the tasks and the samples")
    parser.add_argument("--ablation-count", type=int, default=4, help="tasks to rerun without drafts and merging")
    args = parser.parse_args()

    binary, llama = peer.build_throwback(), peer.build_llama()
    gguf = peer.gguf_of(llama, args.model, args.type)
    with tempfile.TemporaryDirectory() as folder:
        prompts = []
        for tasks in args.tasks:
            rendered = Path(folder) / "prompts.jsonl"
            peer.output_of(binary, "prompts", tasks, "--prompt=base", "-o", rendered)
            prompts += [json.loads(line) for line in rendered.read_bytes().splitlines()]
    drawn = random.Random(args.seed).sample(sorted(prompts, key=lambda prompt: prompt["id"]), args.count)

    def workload(count: int, max_tokens: int = args.max_tokens) -> Workload:
        return Workload(gguf, drawn[:count], args.n, max_tokens, args.threads, args.seed)

    print(f"{gguf.name}, {args.count} of {len(prompts)} tasks, n={args.n}, {args.threads} threads")
    settings = best_settings(llama, workload(args.tuning_count, args.tuning_tokens))
    baseline = run_peer(llama, workload(args.count), settings)
    ours = run_throwback(binary, workload(args.count), [])
    compare({f"llama-server ({describe(settings)})": baseline, "throwback": ours})
    if args.ablation_count > 0:
        ablations = [["--no-draft", "--no-merge"], ["--no-draft"], []]
        work = workload(args.ablation_count)
        # These differ by less than a shared machine's speed does, so each takes its best of a few turns.
        turns = [[run_throwback(binary, work, flags) for flags in ablations] for _ in range(ABLATION_TURNS)]
        names = (" ".join(["throwback", *flags]) for flags in ablations)
        results = {name: max(runs, key=Result.rate) for name, *runs in zip(names, *turns, strict=True)}
        print(f"The first {args.ablation_count} tasks")
        compare(results)
        plain, merged, drafted = (result.seconds for result in results.values())
        rest = ours.rate() / baseline.rate() / (plain / drafted)
        print(f"Merging gives {plain / merged:.2f}x, drafts {merged / drafted:.2f}x, kernels the other {rest:.2f}x")


if __name__ == "__main__":
    main()
