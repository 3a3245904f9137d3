"""Tokens and logits from Throwback and from llama.cpp."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import peer
import torch


class Engines:
    def __init__(self, scratch: Path, cuda: str | None = None) -> None:
        self.scratch, self.binary, self.llama = scratch, peer.build_throwback(cuda), peer.build_llama()
        libraries = self.llama / "build/bin"
        flags = [f"-I{self.llama}/include", f"-I{self.llama}/ggml/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
        peer.output_of(
            "c++", peer.ROOT / "benches/peer_logits.cpp", *flags, "-w", "-lllama", "-o", scratch / "peer_logits"
        )

    def our_tokens(self, model: str | Path, file: Path, *flags: str) -> Any:
        return json.loads(peer.output_of(self.binary, "tokenize", "--model", model, file, *flags))

    def peer_tokens(self, model: Path, file: Path) -> Any:
        flags = ["--ids", "--no-bos", "--no-escape", "--log-disable"]
        return json.loads(peer.output_of(self.llama / "build/bin/llama-tokenize", "-m", model, "-f", file, *flags))

    def our_logits(self, model: str | Path, tokens: list[int], first: int = 0, kernels: str = "auto") -> torch.Tensor:
        (ids := self.scratch / "ids.json").write_text(json.dumps(tokens))
        peer.output_of(peer.RELEASE / "examples/logits", model, kernels, ids, str(first), self.scratch / "logits")
        return self.read_logits(len(tokens) - first)

    def peer_logits(self, gguf: Path, tokens: list[int]) -> torch.Tensor:
        command = [self.scratch / "peer_logits", gguf, self.scratch / "logits"]
        subprocess.run(command, input=" ".join(map(str, tokens)), text=True, check=True)
        return self.read_logits(len(tokens))

    def read_logits(self, rows: int) -> torch.Tensor:
        return torch.from_numpy(np.fromfile(self.scratch / "logits", dtype="<f4").reshape(rows, -1))


def distances(truth: torch.Tensor, found: torch.Tensor) -> torch.Tensor:
    """From two sets of logits: the KL divergence, total variation and agreement on the likeliest token, by row."""
    truth, found = truth.log_softmax(-1), found.log_softmax(-1)
    divergence = (truth.exp() * (truth - found)).sum(-1)
    variation = (truth.exp() - found.exp()).abs().sum(-1) / 2
    return torch.stack([divergence, variation, found.argmax(-1) == truth.argmax(-1)])
