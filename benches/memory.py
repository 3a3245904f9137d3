"""Shows that peak memory does not grow with the number of prompts, and that it stays under `--memory`."""

import argparse
import os
import random
import sys
from pathlib import Path

import peer
from runs import Workload, run_throwback

MOST_GROWTH = 1.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--model", default="smollm2-135m", help="as for `throwback sample`")
    parser.add_argument("--limit", type=int, default=330, help="MiB; less than the long prompts take without it")
    args = parser.parse_args()

    binary = peer.build_throwback()
    gguf = Path(peer.output_of(binary, "pull", "--model", args.model).strip())
    words = (peer.ROOT / "LICENSE").read_text().split()

    def peak(count: int, length: int, max_tokens: int, *flags: str) -> int:
        starts = [random.Random(index).randrange(len(words) - length) for index in range(count)]
        texts = [" ".join([f"{index}.", *words[start : start + length]]) for index, start in enumerate(starts)]
        prompts = [{"id": str(index), "prompt": text} for index, text in enumerate(texts)]
        work = Workload(gguf, prompts, n=2, max_tokens=max_tokens, threads=os.cpu_count() or 1, seed=0)
        return run_throwback(binary, work, list(flags)).peak_bytes >> 20

    peaks = {
        "100 prompts of 25 words": (few := peak(100, 25, 4)),
        "1,000 prompts of 25 words": (many := peak(1000, 25, 4)),
        "12 prompts of 800 words, answers of 80 tokens": (free := peak(12, 800, 80)),
        f"the same with --memory {args.limit}MiB": (held := peak(12, 800, 80, f"--memory={args.limit}MiB")),
    }
    peer.print_table([["", "peak memory"], *([name, f"{mebibytes} MiB"] for name, mebibytes in peaks.items())])
    if many > MOST_GROWTH * few or held > args.limit:
        sys.exit("error: memory grew with the prompts, or passed its limit")
    if free <= args.limit:
        sys.exit("error: the limit was not put to the test; lower --limit")


if __name__ == "__main__":
    main()
