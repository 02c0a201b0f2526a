#!/usr/bin/env python3
"""Check the Vulkan backend on this machine's GPU, then time it beside llama.cpp's.

Nothing is timed unless every op passes its cases and each model's logits agree with the CPU's.
Progress goes to stderr and the report to stdout.
"""

import argparse
import json
import math
import re
import sys
from array import array
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from compare import count, existing, markdown, measure, note, row_kind, work_of
from programs import BenchError, Peer, run

ROWS = [("prefill", 512), ("decode", 0), ("decode", 4096), ("parallel", 8)]
# Prompts of these lengths take the kernels for one row, for a few and for many.
CHECKED_LENGTHS = (1, 4, 72)
# Of a row's length. Both sides round activations, which has accounted for 0.09 on a small model.
MOST_ERROR = 0.3
ON_GPU = ["-backend", "vulkan"]


def check_ops(host: Path) -> str:
    """Returns the devices' descriptions."""
    plugins = run([host, "plugins", "-json"], json.loads)
    plugin = next((each for each in plugins if each["name"] == "vulkan"), None)
    if plugin is None or not plugin["usable"]:
        raise BenchError(f"the vulkan backend {plugin['reason'] if plugin else 'is not built'}")
    note("checking every op")
    run([host, "plugins", "check", plugin["path"]], str)
    return "; ".join(f"{device['name']} ({device['revision']})" for device in plugin["devices"])


def peer_device(folder: Path) -> str:
    """Without a device, llama.cpp would quietly be timed on the CPU."""
    listing = run([folder / "llama-bench", "--list-devices"], str)
    found = re.search(r"^\s*Vulkan0: (.*)$", listing, re.MULTILINE)
    if found is None:
        raise BenchError(f"the llama.cpp in {folder} has no Vulkan device: {listing.strip()}")
    return found[1]


def logits(host: Path, model: Path, length: int, flags: list[str]) -> list["array[float]"]:
    ids = ",".join(str(40 + 37 * index % 200) for index in range(length))
    with TemporaryDirectory() as folder:
        path = Path(folder) / "logits.npy"
        run([host, "logits", "-model", model, "-ids", ids, "-o", path, *flags], str)
        contents = path.read_bytes()
    values = array("f", contents[10 + int.from_bytes(contents[8:10], "little") :])
    width = len(values) // length
    return [values[first : first + width] for first in range(0, len(values), width)]


def check_model(host: Path, model: Path) -> float:
    """Of the rows' errors the median counts, since rounding can change a token's experts."""
    note(f"checking {model.name}")
    expected = logits(host, model, max(CHECKED_LENGTHS), ["-cpu"])
    worst = 0.0
    for length in CHECKED_LENGTHS:
        pairs = zip(logits(host, model, length, ON_GPU), expected, strict=False)
        errors = [math.dist(found, wanted) / math.hypot(*wanted) for found, wanted in pairs]
        error = median(errors) if all(map(math.isfinite, errors)) else math.inf
        if error > MOST_ERROR:
            raise BenchError(f"{model.name}: {length} rows of logits are {error:.0%} off the CPU's")
        worst = max(worst, error)
    return worst


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=existing, metavar="GGUF")
    add("--host", required=True, type=existing, help="the tensai-host program")
    add("--llama", required=True, type=existing, help="llama.cpp's programs, built with Vulkan")
    add("--row", dest="rows", action="append", type=row_kind, help="as for compare.py")
    add("--rounds", type=count, default=3, help="(default: 3)")
    add("--tokens", type=count, default=128, help="decoded by each sequence (default: 128)")
    parser.set_defaults(host_flags=ON_GPU, threads=2, repetitions=2)
    parser.set_defaults(every_setting=False, drop_slow=False, host_model=None, limits=None)
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    rows = []
    try:
        print(f"- llama.cpp runs on {peer_device(options.llama)}.")
        print(f"- Every op passes on {check_ops(options.host)}.")
        for model in options.models:
            error = check_model(options.host, model)
            print(f"- The logits of {model.name} are within {error:.1%} of the CPU's.")
        for model in options.models:
            for kind, size in options.rows or ROWS:
                work = work_of(model, kind, size, options)
                rows.append(measure(work, [Peer(options.llama, is_ik=False)], options))
    except BenchError as error:
        note(f"error: {error}")
        return 1
    finally:
        if rows:
            print(f"\n{markdown(rows)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
