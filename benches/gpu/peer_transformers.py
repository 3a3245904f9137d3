"""Times `transformers` in BF16 on the first trees of a replay, for a machine where llama.cpp cannot be built."""

import argparse
import json
import time
from pathlib import Path

import torch
import transformers

KEYS = ["num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads"]
# The family, the vocabulary, and the values of KEYS.
SHAPES = {
    "qwen2.5-coder-7b": ("qwen2", 152064, [28, 3584, 18944, 28, 4]),
    "smollm2-135m": ("llama", 49152, [30, 576, 1536, 9, 3]),
}


def replay(model: torch.nn.Module, prompt: list[int], samples: list[list[int]]) -> None:
    """The prompt is computed once, and its samples as one batch until the longest ends."""
    cache = model(torch.tensor([prompt]), logits_to_keep=1).past_key_values
    cache.batch_repeat_interleave(len(samples))
    for position in range(max(map(len, samples))):
        tokens = torch.tensor([sample[position : position + 1] or [0] for sample in samples])
        model(tokens, past_key_values=cache).logits.argmax(-1).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("trees", type=Path)
    parser.add_argument("count", type=int, help="trees to time")
    args = parser.parse_args()

    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_grad_enabled(False)
    family, vocabulary, sizes = SHAPES[args.shape]
    config = transformers.AutoConfig.for_model(family, vocab_size=vocabulary, **dict(zip(KEYS, sizes, strict=True)))
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    trees = [json.loads(line) for line in args.trees.read_text().splitlines()[: args.count]]
    replay(model, [0], [[0]])
    start = time.perf_counter()
    for tree in trees:
        replay(model, tree["prompt"], tree["samples"])
    print(f"Replay of {len(trees)} prompts, one at a time: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
