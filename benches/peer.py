"""What the benchmarks share: our binary, native llama.cpp, and GGUF files from its converter."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build_throwback(cuda: str | None = None) -> Path:
    """Builds the examples too, and gives the binary. `cuda` is a compute capability."""
    build: list[str | Path] = [ROOT / "scripts/build-cuda.sh", cuda] if cuda else ["cargo", "build", "--release"]
    subprocess.run([*build, "--quiet", "--workspace", "--bins", "--examples"], check=True, cwd=ROOT)
    return RELEASE / "throwback"


def build_llama() -> Path:
    """Gives llama.cpp's source folder, which has the programs in `build/bin`."""
    return Path(output_of(ROOT / "benches/build-peer.sh").strip())


def download(hub_id: str) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(hub_id, allow_patterns=["*.json", "*.safetensors", "merges.txt"]))


def convert(llama: Path, folder: Path, gguf: Path, kind: str) -> None:
    command: list[str | Path] = [
        sys.executable,
        llama / "convert_hf_to_gguf.py",
        folder,
        "--outtype",
        kind,
        "--outfile",
        gguf,
    ]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stderr[-2000:]}\nerror: llama.cpp's converter failed; install benches/requirements.txt")


def gguf_of(llama: Path, hub_id: str, kind: str) -> Path:
    """The model as llama.cpp's own tools quantize it, made once."""
    gguf = llama.parents[2] / f"{hub_id.split('/')[-1]}-{kind}.gguf"
    if not gguf.exists():
        partial, wide = gguf.with_suffix(".partial"), gguf.with_suffix(".f16")
        if kind == "Q8_0":
            convert(llama, download(hub_id), partial, "q8_0")
        else:
            convert(llama, download(hub_id), wide, "f16")
            subprocess.run([llama / "build/bin/llama-quantize", wide, partial, kind], check=True, capture_output=True)
            wide.unlink()
        partial.rename(gguf)
    return gguf


def print_table(rows: list[list[str]]) -> None:
    """As Markdown, with the first row as the header."""
    for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)
