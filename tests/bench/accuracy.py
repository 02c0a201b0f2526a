#!/usr/bin/env python3
"""Compare how far we and llama.cpp stray from exact arithmetic on the same GGUF files.

Each file is decoded to F32. Each program's mean KL divergence is then taken between its run of the
file and its run of that copy, over the same chunks of a text.
"""

import argparse
import json
import re
import tempfile
from pathlib import Path

from programs import run


def mean_divergence(report: str) -> float:
    return float(re.findall(r"Mean\s+KLD:\s+([\d.]+)", report)[0])


def compare(args: argparse.Namespace, model: Path, folder: Path) -> tuple[float, float]:
    exact, logits = folder / "exact.gguf", folder / "logits"
    run([args.llama / "llama-quantize", "--allow-requantize", model, exact, "F32"], str)

    # Without flash attention, which is the less exact of its two ways.
    peer = [args.llama / "llama-perplexity", "-f", args.text, "-c", 512, "--chunks", args.chunks]
    peer += ["-fa", "off", "--kl-divergence-base", logits]
    run([*peer, "-m", exact, "-ctk", "f32", "-ctv", "f32"], str)
    theirs = run([*peer, "-m", model, "--kl-divergence"], mean_divergence)

    host = [args.host, "perplexity", "-file", args.text, "-chunks", args.chunks, "-nocache"]
    ours = run([*host, "-model", model, "-base", exact, "-json"], json.loads)
    return ours["kl"], theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", type=Path, required=True, help="the tensai-host program")
    parser.add_argument("--llama", type=Path, required=True, help="llama.cpp's program folder")
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--chunks", type=int, default=8)
    parser.add_argument("models", type=Path, nargs="+")
    args = parser.parse_args()

    print("| file | ours | llama.cpp | ratio |\n|---|---|---|---|")
    for model in args.models:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = compare(args, model, Path(folder))
        print(f"| {model.stem} | {ours:.6f} | {theirs:.6f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
