"""Times prefill and decode beside llama-server when there is nothing to share: one sample of prose, no drafts."""

import argparse
import os
from statistics import median

import peer
from runs import Result, Workload, run_peer, run_throwback


def rates(results: list[Result]) -> tuple[float, float]:
    # The first token of an answer comes from the prefill.
    return (
        median(result.prompt_tokens / result.prefill_seconds for result in results),
        median((result.output_tokens - 1) / result.decode_seconds for result in results),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a hub id")
    parser.add_argument("--type", default="Q8_0", help="the quantization")
    parser.add_argument("--words", type=int, default=800, help="in the prompt")
    parser.add_argument("--max-tokens", type=int, default=64, help="to decode")
    parser.add_argument("--rounds", type=int, default=3, help="in each of which every engine runs once")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for both engines")
    args = parser.parse_args()

    binary, llama = peer.build_throwback(), peer.build_llama()
    gguf = peer.gguf_of(llama, args.model, args.type)
    text = " ".join((peer.ROOT / "LICENSE").read_text().split()[: args.words])
    work = Workload(gguf, [{"id": "prose", "prompt": text}], 1, args.max_tokens, args.threads, seed=0)

    ours: list[Result] = []
    theirs: dict[str, list[Result]] = {"on": [], "off": []}
    for _ in range(args.rounds):
        ours.append(run_throwback(binary, work, ["--no-draft"]))
        for choice, results in theirs.items():
            settings = {"flash-attn": choice, "kv": "-no-kvu", "spec-type": "none", "requests": "1"}
            results.append(run_peer(llama, work, settings))

    print(f"{gguf.name}, {args.threads} threads, median of {args.rounds}")
    runs = {**{f"llama-server, flash-attn {choice}": results for choice, results in theirs.items()}, "throwback": ours}
    rows = [
        [name, f"{results[0].prompt_tokens} + {results[0].output_tokens}", *(f"{rate:.1f}" for rate in rates(results))]
        + [f"{max(result.peak_bytes for result in results) >> 20} MiB"]
        for name, results in runs.items()
    ]
    best = [max(phase) for phase in zip(*map(rates, theirs.values()), strict=True)]
    ratios = [f"{rate / limit:.2f}x" for rate, limit in zip(rates(ours), best, strict=True)]
    header = ["", "tokens", "prefill tokens/s", "decode tokens/s", "peak memory"]
    peer.print_table([header, *rows, ["against the better of each", "", *ratios, ""]])


if __name__ == "__main__":
    main()
