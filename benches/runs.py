"""One timed run of Throwback or of llama-server, on the same workload."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05}
SLOT_TOKENS = 2048
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Workload:
    gguf: Path
    prompts: list[Json]
    n: int
    max_tokens: int
    threads: int
    seed: int


@dataclass
class Result:
    seconds: float
    prompt_tokens: int
    output_tokens: int
    distinct_samples: int
    peak_bytes: int
    # As each engine counts them. They add up only when one sample is drawn at a time.
    prefill_seconds: float
    decode_seconds: float

    def rate(self) -> float:
        return self.output_tokens / self.seconds


def peak_bytes_at_exit(process: subprocess.Popen[bytes]) -> int:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run_throwback(binary: Path, work: Workload, flags: list[str]) -> Result:
    """The time includes loading the model."""
    with tempfile.TemporaryDirectory() as folder:
        prompts, samples, metrics = (Path(folder) / name for name in ["prompts.jsonl", "samples.jsonl", "metrics.json"])
        prompts.write_text("".join(json.dumps(prompt) + "\n" for prompt in work.prompts))
        settings = {**SAMPLING, "max_tokens": work.max_tokens, "threads": work.threads, "seed": work.seed}
        command: list[str | Path] = [
            binary,
            "sample",
            prompts,
            "-o",
            samples,
            "--metrics",
            metrics,
            "--model",
            work.gguf,
        ]
        command += [f"-n{work.n}", *(f"--{name.replace('_', '-')}={value}" for name, value in settings.items()), *flags]
        start = time.monotonic()
        process = subprocess.Popen(command)
        peak_bytes = peak_bytes_at_exit(process)
        seconds = time.monotonic() - start
        if process.returncode != 0:
            sys.exit("error: throwback failed")
        records = [json.loads(line) for line in samples.read_bytes().splitlines()]
        distinct = len({(record["id"], record["text"]) for record in records})
        counts = json.loads(metrics.read_text())
    return Result(
        seconds,
        prompt_tokens=counts["prompt_tokens"],
        output_tokens=sum(record["tokens"] for record in records),
        distinct_samples=distinct,
        peak_bytes=peak_bytes,
        prefill_seconds=counts["prefill_seconds"],
        decode_seconds=counts["seconds"] - counts["prefill_seconds"],
    )


def call(url: str, body: Json | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    with LOOPBACK.open(urllib.request.Request(url, data, {"Content-Type": "application/json"})) as response:
        return json.load(response)


def wait_until_ready(server: subprocess.Popen[bytes], url: str) -> None:
    for _ in range(3000):
        if server.poll() is not None:
            break
        try:
            call(f"{url}/health")
            return
        except OSError:
            time.sleep(0.1)
    sys.exit(f"error: llama-server did not start: {server.args!r}")


def run_peer(llama: Path, work: Workload, settings: dict[str, str]) -> Result:
    """The time leaves out starting the server and loading the model."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, requests = f"http://127.0.0.1:{port}", int(settings["requests"])
    slots = work.n * requests
    command: list[str | Path] = [
        llama / "build/bin/llama-server",
        "-m",
        work.gguf,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    command += ["-t", str(work.threads), "-np", str(slots), "-c", str(slots * SLOT_TOKENS), "--cache-ram", "0"]
    command += ["-fa", settings["flash-attn"], settings["kv"], "--spec-type", settings["spec-type"]]

    def complete(prompt: Json) -> list[Json]:
        text = prompt.get("prompt") or call(f"{url}/apply-template", {"messages": prompt["messages"]})["prompt"]
        body = {"prompt": text, "n_cmpl": work.n, "n_predict": work.max_tokens, "seed": work.seed, **SAMPLING}
        answers = call(f"{url}/completion", {**body, "samplers": ["top_k", "top_p", "min_p", "temperature"]})
        return answers if isinstance(answers, list) else [answers]

    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_until_ready(server, url)
        start = time.monotonic()
        with ThreadPoolExecutor(requests) as pool:
            answers = list(pool.map(complete, work.prompts))
        seconds = time.monotonic() - start
    finally:
        server.kill()
    if any(len(group) != work.n or any(answer["truncated"] for answer in group) for group in answers):
        sys.exit(f"error: llama-server cut a prompt or lost a sample; its slots hold {SLOT_TOKENS} tokens")
    return Result(
        seconds,
        prompt_tokens=sum(group[0]["tokens_evaluated"] for group in answers),
        output_tokens=sum(answer["tokens_predicted"] for group in answers for answer in group),
        distinct_samples=sum(len({answer["content"] for answer in group}) for group in answers),
        peak_bytes=peak_bytes_at_exit(server),
        prefill_seconds=sum(group[0]["timings"]["prompt_ms"] for group in answers) / 1000,
        decode_seconds=sum(group[0]["timings"]["predicted_ms"] for group in answers) / 1000,
    )
