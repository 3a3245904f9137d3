"""Compares Throwback's tokens and probabilities with those of transformers, beside llama.cpp on the same GGUF."""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import peer
import torch
import transformers
from engines import Engines, distances
from transformers.utils.chat_template_utils import render_jinja_template

AWKWARD_TEXT = (
    "int größe = 1234567;\r\n\r\n\tif (x >= 1_000)   {  \n\n\n// it's 大 🦀 I'LL\u00a0x²\t\t7\n<|im_end|> ends  "
)

# Those that llama.cpp's source holds, each with a vocabulary and the special tokens that it spells.
TEMPLATES: list[tuple[str, str, dict[str, Any]]] = [
    ("Qwen-Qwen2.5-7B-Instruct", "qwen2", {}),
    ("meta-llama-Llama-3.1-8B-Instruct", "llama-bpe", {"bos_token": "<|begin_of_text|>"}),
]
TINY: dict[str, Any] = {
    "vocab_size": 49152,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "max_position_embeddings": 16384,
    "initializer_range": 0.08,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
LLAMA_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
FAMILIES: dict[str, tuple[dict[str, Any], int]] = {
    "qwen2": (
        {"num_attention_heads": 4, "num_key_value_heads": 2, "rope_theta": 1e6, "tie_word_embeddings": True},
        300,
    ),
    "llama": (
        {
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "rope_theta": 5e5,
            "rope_scaling": {**LLAMA_ROPE, "original_max_position_embeddings": 8192},
        },
        8400,
    ),
    "phi3": (
        {
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "rope_theta": 2.5e5,
            "original_max_position_embeddings": 16384,
        },
        300,
    ),
}


def check_tokens(engines: Engines, model: str, gguf: Path, sources: list[Path]) -> bool:
    text = "".join(source.read_text(errors="replace") for source in sources) + AWKWARD_TEXT
    (file := engines.scratch / "text").write_bytes(text.encode())
    reference = transformers.AutoTokenizer.from_pretrained(model).encode(text, add_special_tokens=False, verbose=False)
    cases: list[tuple[str | Path, str, Any]] = [(model, "transformers", reference), (gguf, "transformers", reference)]
    for name in ["qwen2", "llama-bpe"]:
        vocabulary = engines.llama / f"models/ggml-vocab-{name}.gguf"
        cases.append((vocabulary, "llama-tokenize", engines.peer_tokens(vocabulary, file)))
    equal = [engines.our_tokens(ours, file) == ids for ours, _, ids in cases]
    rows = [[Path(ours).name, by, str(len(ids)), str(same)] for (ours, by, ids), same in zip(cases, equal, strict=True)]
    peer.print_table([["tokenizer from", "reference", "tokens", "all equal"], *rows])
    return all(equal)


def check_templates(engines: Engines, sources: list[Path]) -> bool:
    """`transformers` renders each template, and llama.cpp tokenizes the result."""
    turns = [("system", "Be brief. "), ("user", sources[0].read_text(errors="replace")), ("assistant", "{{ x }}\n")]
    chat = [{"role": role, "content": content} for role, content in [*turns, ("user", " Again,\r\n\tin 大.")]]
    rows = []
    for template, vocabulary, specials in TEMPLATES:
        source, gguf = engines.llama / f"models/templates/{template}.jinja", engines.scratch / f"{template}.gguf"
        script = engines.llama / "gguf-py/gguf/scripts/gguf_new_metadata.py"
        command: list[str | Path] = [sys.executable, script, engines.llama / f"models/ggml-vocab-{vocabulary}.gguf"]
        subprocess.run([*command, gguf, "--force", "--chat-template-file", source], check=True, capture_output=True)
        for messages in [chat[1:2], chat]:
            texts, _ = render_jinja_template(
                [messages], chat_template=source.read_text(), add_generation_prompt=True, **specials
            )
            (rendered := engines.scratch / "rendered").write_bytes(texts[0].encode())
            (file := engines.scratch / "messages.json").write_text(json.dumps(messages))
            expected = engines.peer_tokens(gguf, rendered)
            is_equal = engines.our_tokens(gguf, file, "--chat") == expected
            rows.append([template, str(len(messages)), str(len(expected)), str(is_equal)])
    peer.print_table([["chat template", "messages", "tokens", "all equal"], *rows])
    return all(row[-1] == "True" for row in rows)


def check_probabilities(engines: Engines, model: str, gguf: Path, sources: list[Path]) -> bool:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    reference = transformers.AutoModelForCausalLM.from_pretrained(model, dtype="float32")
    found: dict[str, list[torch.Tensor]] = {}
    for source in sources:
        tokens = tokenizer.encode(source.read_text(errors="replace"), verbose=False)[:512]
        truth = reference(torch.tensor([tokens])).logits[0]
        for name, logits in [
            ("llama.cpp", engines.peer_logits(gguf, tokens)),
            ("throwback, same GGUF", engines.our_logits(gguf, tokens)),
            ("throwback, from safetensors", engines.our_logits(model, tokens)),
        ]:
            found.setdefault(name, []).append(distances(truth, logits))
    means = {name: torch.cat(parts, dim=1).mean(dim=1).tolist() for name, parts in found.items()}
    print(f"{gguf.name} against transformers in F32, {torch.cat(found['llama.cpp'], dim=1).shape[1]} positions")
    rows = [[name, f"{kl:.5f}", f"{variation:.4f}", f"{top:.1%}"] for name, (kl, variation, top) in means.items()]
    peer.print_table([["", "mean KL divergence", "mean total variation", "same likeliest token"], *rows])
    return bool(means["throwback, same GGUF"][0] <= means["llama.cpp"][0])


def check_families(engines: Engines, model: str) -> bool:
    """Tiny random models stand in for the families whose real weights are large."""
    rows, passed = [], True
    for family, (settings, length) in FAMILIES.items():
        torch.manual_seed(0)
        reference = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.for_model(family, **TINY, **settings)
        )
        for parameter in reference.parameters():
            # Biases start as zeros and norms as ones, which would hide a mistake in either.
            if parameter.dim() == 1:
                parameter.add_(torch.randn_like(parameter) * 0.3)
        reference.eval().save_pretrained(folder := engines.scratch / family)
        for name in ["tokenizer.json", "tokenizer_config.json"]:
            shutil.copy(peer.download(model) / name, folder)
        peer.convert(engines.llama, folder, gguf := engines.scratch / f"{family}.gguf", "f32")
        peer.convert(engines.llama, folder, quantized := engines.scratch / f"{family}-q8_0.gguf", "q8_0")

        tokens, first = torch.randint(TINY["vocab_size"], (length,)).tolist(), length - 100
        truth = reference(torch.tensor([tokens]), logits_to_keep=100).logits[0]
        runs = [(gguf, "auto"), (gguf, "portable"), (quantized, "auto"), (folder, "auto")]
        logits = [engines.our_logits(path, tokens, first, kernels) for path, kernels in runs]
        errors = [float((found - truth).norm() / truth.norm()) for found in logits]
        # In F32 only the KV cache is rounded. Random weights magnify Q8_0's error, so ours is held to the converter's.
        passed &= max(errors[:2]) < 0.002 and errors[3] < 1.1 * errors[2] < 0.1
        rows.append([family, f"{first} to {length}", *(f"{error:.4f}" for error in errors)])
    print("Relative error of the logits against transformers")
    peer.print_table(
        [["family", "positions", "F32 GGUF", "F32 GGUF, portable", "Q8_0 GGUF", "safetensors as Q8_0"], *rows]
    )
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("project", type=Path, help="a folder with Java sources")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a SmolLM2 model on the hub")
    parser.add_argument("--type", default="Q8_0", help="the quantization")
    parser.add_argument("--files", type=int, default=6, help="how many sources to compare probabilities on")
    parser.add_argument(
        "--only", choices=["tokens", "templates", "probabilities", "families"], help="one check, not all"
    )
    args = parser.parse_args()

    sources = sorted(args.project.rglob("*.java"))
    random.Random(0).shuffle(sources)
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as scratch:
        engines = Engines(Path(scratch))
        gguf = peer.gguf_of(engines.llama, args.model, args.type)
        os.environ["THROWBACK_CACHE"] = scratch
        checks: dict[str, Callable[[], bool]] = {
            "tokens": lambda: check_tokens(engines, args.model, gguf, sources[:40]),
            "templates": lambda: check_templates(engines, sources),
            "probabilities": lambda: check_probabilities(engines, args.model, gguf, sources[: args.files]),
            "families": lambda: check_families(engines, args.model),
        }
        failed = [name for name, check in checks.items() if args.only in (None, name) and not check()]
    if failed:
        sys.exit(f"error: these disagree with the reference: {', '.join(failed)}")


if __name__ == "__main__":
    main()
