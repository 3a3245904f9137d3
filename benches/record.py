"""Records a real model's samples of mined tasks as token trees, for `throwback bench --replay`."""

import argparse
import itertools
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from peer import build_throwback, output_of

# Ordinary tokens in every vocabulary that a replay can use.
PADDING_TOKENS = range(300, 1000)


def read_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def record(args: argparse.Namespace, folder: Path) -> list[tuple[list[int], list[list[int]]]]:
    """The tokens of each prompt drawn, and of its samples."""
    throwback = args.binary or build_throwback()
    prompts_file, samples_file, text_file = folder / "prompts.jsonl", folder / "samples.jsonl", folder / "text"

    def tokens(text: str, *flags: str) -> list[int]:
        text_file.write_bytes(text.encode())
        return list(json.loads(output_of(throwback, "tokenize", "--model", args.model, *flags, text_file)))

    subprocess.run([throwback, "prompts", args.tasks, "--prompt=base", "-o", prompts_file], check=True)
    prompts = random.Random(args.seed).sample(read_lines(prompts_file), args.count)
    prompts_file.write_text("".join(json.dumps(prompt) + "\n" for prompt in prompts), encoding="utf-8")
    settings = ["--model", args.model, "-n", "10", "--max-tokens", str(args.max_tokens)]
    subprocess.run([throwback, "sample", prompts_file, "-o", samples_file, *settings], check=True)
    samples = read_lines(samples_file)
    return [
        (
            tokens(json.dumps(prompt["messages"]), "--chat"),
            [tokens(sample["text"]) for sample in samples if sample["id"] == prompt["id"]],
        )
        for prompt in prompts
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="a task file from `throwback mine`")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--count", type=int, default=16, help="tasks to sample")
    parser.add_argument("--max-tokens", type=int, default=400)
    parser.add_argument("--prompts", type=int, default=304, help="trees to write; the recorded ones repeat")
    parser.add_argument("--prompt-tokens", type=int, default=1200, help="each prompt is padded or cut to this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--binary", type=Path, help="a `throwback` to use, in place of building one")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        trees = record(args, Path(folder))
    rng = random.Random(args.seed)
    with args.output.open("w", encoding="utf-8") as output:
        for prompt, samples in itertools.islice(itertools.cycle(trees), args.prompts):
            # Each prompt starts with tokens of its own, so that no repeat is served from the cache.
            kept = prompt[-(args.prompt_tokens - 16) :]
            padding = rng.choices(PADDING_TOKENS, k=args.prompt_tokens - len(kept))
            output.write(json.dumps({"prompt": padding + kept, "samples": samples}) + "\n")


if __name__ == "__main__":
    main()
