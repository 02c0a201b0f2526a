#!/usr/bin/env python3
"""Time tensai-host side by side with llama.cpp and ik_llama.cpp.

A machine's speed drifts, so the programs take turns, and each ratio is the median of the rounds'
own ratios against the fastest peer. Progress goes to stderr and the report to stdout.
"""

import argparse
import json
import os
import shlex
import sys
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import median

from programs import BenchError, Peer, Setting, Work, run_host, run_limits

HOST = "tensai-host"
# llama-batched-bench cannot start from an empty cache.
PARALLEL_DEPTH = 16
# Of the fastest peer's speed in the first pass.
FAR_BEHIND = 0.6


@dataclass
class Figures:
    """One program's results on one row, with an entry for each round."""

    settings: list[str] = field(default_factory=list)
    speeds: list[float] = field(default_factory=list)
    shares_of_limit: list[float] = field(default_factory=list)


@dataclass
class Row:
    model: str
    work: str
    threads: int
    programs: dict[str, Figures]
    ratios: list[float] = field(default_factory=list)


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def choose_settings(peer: Peer, work: Work, keep_all: bool) -> dict[Setting, float]:
    """An uncounted first pass. A peer may be unable to run a file, or a setting on it."""
    speeds = {}
    for setting in peer.settings():
        try:
            speeds[setting] = peer.run(work, setting)
            note(f"  {peer.name} {setting}: {speeds[setting]:.1f}")
        except BenchError as error:
            note(f"  {peer.name} {setting} is left out: {error}")
    ranked = sorted(speeds, key=speeds.__getitem__, reverse=True)
    return {setting: speeds[setting] for setting in (ranked if keep_all else ranked[:1])}


def measure(work: Work, peers: list[Peer], options: argparse.Namespace) -> Row:
    note(f"{work.model.name}, {work}")
    # Also uncounted: it fills the repack cache, and shows a failure before the peers take time.
    own_work = replace(work, model=options.host_model or work.model)
    host = run_host(options.host, options.host_flags, own_work)
    settings = {peer: choose_settings(peer, work, options.every_setting) for peer in peers}
    able = [peer for peer in peers if settings[peer]]
    names = [HOST, *(peer.name for peer in peers)]
    row = Row(work.model.name, str(work), work.threads, {name: Figures() for name in names})

    firsts = {peer: max(settings[peer].values()) for peer in able}
    for slow, speed in firsts.items():
        if options.drop_slow and speed < FAR_BEHIND * max(firsts.values()):
            able.remove(slow)
            row.programs[slow.name] = Figures(["one run"], [speed])

    turns: list[Peer | None] = [None, *able]
    for number in range(1, options.rounds + 1):
        results: dict[str, tuple[float, str]] = {}
        for peer in turns:
            if peer is None:
                host = run_host(options.host, options.host_flags, own_work)
                results[HOST] = host.speed, host.backend
            else:
                results[peer.name] = max((peer.run(work, s), str(s)) for s in settings[peer])
        turns.append(turns.pop(0))  # No program always goes first.

        has_limits = options.limits and not work.whole_command
        limits = run_limits(options.limits, work.threads) if has_limits else None
        for name, (speed, setting) in results.items():
            figures = row.programs[name]
            figures.speeds.append(speed)
            figures.settings.append(setting)
            if limits:
                figures.shares_of_limit.append(speed / limits.speed(work, host))
        if able:
            row.ratios.append(host.speed / max(results[peer.name][0] for peer in able))
        speeds = ", ".join(f"{name} {speed:.1f}" for name, (speed, _) in results.items())
        note(f"  round {number}: {speeds}")
    return row


def figures_cell(figures: Figures) -> str:
    if not figures.speeds:
        return "failed"
    details = sorted(set(figures.settings))
    if figures.shares_of_limit:
        details.insert(0, f"{median(figures.shares_of_limit):.0%} of limit")
    return f"{median(figures.speeds):.1f} ({', '.join(details)})"


def ratio_cell(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})" if ratios else "none"


def markdown(rows: list[Row]) -> str:
    header = ["model", "work", *(f"{name}, tokens/s" for name in rows[0].programs), "ratio"]
    lines = [header, ["---"] * len(header)]
    for row in rows:
        cells = map(figures_cell, row.programs.values())
        lines.append([row.model.replace("|", r"\|"), row.work, *cells, ratio_cell(row.ratios)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def as_json(rows: list[Row]) -> str:
    entries = [asdict(row) | {"ratio": median(row.ratios) if row.ratios else None} for row in rows]
    return json.dumps(entries, indent=2)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, found {text}")
    return int(text)


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def row_kind(text: str) -> tuple[str, int]:
    kind, _, size = text.partition(":")
    least = {"prefill": 1, "decode": 0, "parallel": 2, "start": 1}
    if kind not in least or not size.isdecimal() or int(size) < least[kind]:
        raise argparse.ArgumentTypeError(
            "expected prefill:TOKENS, start:TOKENS, decode:DEPTH or parallel:SEQUENCES "
            f"(2 or more), found {text}"
        )
    return kind, int(size)


def work_of(model: Path, kind: str, size: int, options: argparse.Namespace) -> Work:
    work = Work(model, options.threads, options.repetitions)
    return {
        "prefill": replace(work, prompt=size),
        "start": replace(work, prompt=size, whole_command=True),
        "decode": replace(work, generated=options.tokens, depth=size),
        "parallel": replace(work, generated=options.tokens, depth=PARALLEL_DEPTH, sequences=size),
    }[kind]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=existing, metavar="GGUF")
    add("--host", required=True, type=existing, help="the tensai-host program")
    add("--host-flags", type=shlex.split, default=[], help="as in --host-flags='-backend cpu-avx2'")
    add("--host-model", type=existing, help="the checkpoint of the GGUF, for tensai-host to run")
    add("--llama", type=existing, help="llama.cpp's folder of programs")
    add("--ik", type=existing, help="ik_llama.cpp's folder of programs")
    add("--limits", type=existing, help="a program that measures the read and int8 limits")
    add(
        "--row",
        dest="rows",
        action="append",
        type=row_kind,
        help="prefill:TOKENS, decode:DEPTH, parallel:SEQUENCES, or start:TOKENS for a whole `run` "
        "of one token; may be repeated (default: prefill:512 and decode:0)",
    )
    add("--threads", type=count, default=len(os.sched_getaffinity(0)), help="(default: all)")
    add("--rounds", type=count, default=5, help="(default: 5)")
    add("--repetitions", type=count, default=2, help="within each run (default: 2)")
    add("--tokens", type=count, default=32, help="decoded by each sequence (default: 32)")
    add("--every-setting", action="store_true", help="not only the first pass's best of each peer")
    add("--drop-slow", action="store_true", help="no rounds for a peer far behind the other")
    add("--json", action="store_true", help="every round's figures, in place of the table")
    options = parser.parse_args()
    if not options.llama and not options.ik:
        parser.error("name a peer with --llama or --ik")
    for folder in filter(None, (options.llama, options.ik)):
        if not (folder / "llama-bench").is_file():
            parser.error(f"{folder} has no llama-bench: name the peer's build/bin")
    return options


def main() -> int:
    options = parse_options()
    folders = ((options.llama, False), (options.ik, True))
    peers = [Peer(folder, is_ik) for folder, is_ik in folders if folder]
    rows = []
    try:
        for model in options.models:
            for kind, size in options.rows or [("prefill", 512), ("decode", 0)]:
                rows.append(measure(work_of(model, kind, size, options), peers, options))
    except BenchError as error:
        note(f"error: {error}")
        return 1
    finally:
        if rows:  # Finished rows outlive a failure or Ctrl-C.
            print(as_json(rows) if options.json else markdown(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
