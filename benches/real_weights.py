"""Holds a real GGUF model's tokens and probabilities against llama.cpp's, and retrofits the example with it."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import peer
import torch
from engines import Engines, distances

POSITIONS_PER_FILE = 384
# Both engines round, each in its own way. A wrong tensor or position gives many times this.
MOST_DIVERGENCE = 0.02


def agrees_with_peer(engines: Engines, gguf: Path, sources: list[Path]) -> bool:
    parts, have_same_tokens = [], True
    for source in sources:
        tokens = engines.our_tokens(gguf, source)
        have_same_tokens &= tokens == engines.peer_tokens(gguf, source)
        tokens = tokens[:POSITIONS_PER_FILE]
        parts.append(distances(engines.peer_logits(gguf, tokens), engines.our_logits(gguf, tokens)))
    found = torch.cat(parts, dim=1)
    divergence, variation, top = found.mean(dim=1).tolist()
    print(f"{gguf.name} against llama.cpp, at {found.shape[1]} positions of Java")
    header = ["same tokens", "mean KL divergence", "mean total variation", "same likeliest token"]
    peer.print_table([header, [str(have_same_tokens), f"{divergence:.5f}", f"{variation:.4f}", f"{top:.1%}"]])
    return bool(have_same_tokens and divergence <= MOST_DIVERGENCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path, help="such as Qwen 2.5 Coder or Llama 3.1, Instruct, in Q8_0")
    parser.add_argument(
        "--cuda", metavar="CAPABILITY", help="run Throwback on a card, as in 89; llama.cpp uses the CPU"
    )
    args = parser.parse_args()
    if not args.gguf.is_file():
        parser.error(f"{args.gguf} is not a file; give a GGUF model")

    example = peer.ROOT / "examples/bank"
    with tempfile.TemporaryDirectory() as scratch:
        engines = Engines(Path(scratch), args.cuda)
        agrees = agrees_with_peer(engines, args.gguf, sorted(example.glob("src/**/*.java")))
    command: list[str | Path] = [engines.binary, "retrofit", example, "--method", "deposit", "--model", args.gguf]
    has_patch = subprocess.run(command, check=False).returncode == 0
    print(f"Agrees with llama.cpp: {agrees}. Retrofits the example: {has_patch}.")
    sys.exit(0 if agrees and has_patch else 1)


if __name__ == "__main__":
    main()
