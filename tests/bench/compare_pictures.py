#!/usr/bin/env python3
"""Time whole commands that give the first token about a picture, beside llama-mtmd-cli's.

Each round takes the peer's better choice of flash attention.
"""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from compare import count, existing, note, ratio_cell
from programs import BenchError, run

QUESTION = "Describe this picture briefly."


def seconds_of(command: Sequence[object]) -> float:
    start = time.perf_counter()
    run(command, str)
    return time.perf_counter() - start


def measure(picture: Path, options: argparse.Namespace) -> str:
    shared = ["--model", options.model, "--mmproj", options.mmproj, "--image", picture]
    shared += ["--threads", options.threads, "--temp", 0, "-n", 1, "--prompt", QUESTION]
    peer = [options.llama / "llama-mtmd-cli", *shared, "--no-warmup", "--flash-attn"]
    seconds_of([options.host, "run", *shared])  # fills the repack cache
    ours, theirs = [], []
    for _ in range(options.rounds):
        ours.append(seconds_of([options.host, "run", *shared]))
        theirs.append(min(seconds_of([*peer, choice]) for choice in ("on", "off")))
        note(f"{picture.name}: {ours[-1]:.2f} s and {theirs[-1]:.2f} s")
    ratios = [other / own for own, other in zip(ours, theirs, strict=True)]
    return f"| {picture.name} | {median(ours):.1f} | {median(theirs):.1f} | {ratio_cell(ratios)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", type=existing, metavar="GGUF")
    add("mmproj", type=existing)
    add("pictures", nargs="+", type=existing)
    add("--host", required=True, type=existing, help="the tensai-host program")
    add("--llama", required=True, type=existing, help="llama.cpp's folder of programs")
    add("--threads", type=count, default=len(os.sched_getaffinity(0)), help="(default: all)")
    add("--rounds", type=count, default=5, help="(default: 5)")
    options = parser.parse_args()
    print("| picture | ours, s | llama.cpp, s | ratio |\n|---|---|---|---|")
    try:
        for picture in options.pictures:
            print(measure(picture, options), flush=True)
    except BenchError as error:
        note(f"error: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
