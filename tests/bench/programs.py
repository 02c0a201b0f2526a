"""How to run each program of the side-by-side benchmark, and read what it prints."""

import json
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import TypeVar

Parsed = TypeVar("Parsed")


class BenchError(Exception):
    """A program failed, or printed something unexpected."""


@dataclass(frozen=True)
class Work:
    """One row of the report: a prefill of `prompt` tokens or, if that is 0, a decode."""

    model: Path
    threads: int
    repetitions: int
    prompt: int = 0
    generated: int = 0
    depth: int = 0
    sequences: int = 1
    whole_command: bool = False  # the time is the program's, from its start to its end

    def __str__(self) -> str:
        if self.whole_command:
            return f"start and prefill {self.prompt}"
        if self.prompt:
            return f"prefill {self.prompt}"
        company = f", {self.sequences} sequences" if self.sequences > 1 else ""
        return f"decode at depth {self.depth}{company}"


@dataclass(frozen=True)
class HostResult:
    backend: str
    speed: float  # tokens/s, as all speeds here
    weight_bytes: float
    ops_per_token: float


@dataclass(frozen=True)
class Limits:
    bytes_per_second: float
    ops_per_second: float

    def speed(self, work: Work, host: HostResult) -> float:
        """The tokens/s at which the products, or reading the weights, would take all the time."""
        if work.prompt:
            return self.ops_per_second / host.ops_per_token
        return work.sequences * self.bytes_per_second / host.weight_bytes


def run(
    command: Sequence[object],
    parse: Callable[[str], Parsed],
    stderr: bool = False,
    cwd: str | None = None,
) -> Parsed:
    """Parse what the command prints on stdout, or else on stderr."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, capture_output=True, text=True, errors="replace", check=False, cwd=cwd
        )
    except OSError as error:
        raise BenchError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode != 0:
        reason = done.stderr.strip()[-500:]
        raise BenchError(f"{shlex.join(words)} ended with status {done.returncode}: {reason}")
    output = done.stderr if stderr else done.stdout
    try:
        return parse(output)
    except (ValueError, LookupError, TypeError) as error:
        raise BenchError(
            f"cannot read the output of {shlex.join(words)} ({error!r}): {output[-500:]}"
        ) from error


def positive(figure: str | float) -> float:
    if not float(figure) > 0:
        raise ValueError(f"expected a figure above 0, found {figure}")
    return float(figure)


def time_command(
    command: Sequence[object], count_tokens: Callable[[str], int], work: Work
) -> float:
    start = time.perf_counter()
    tokens = run(command, count_tokens)
    seconds = time.perf_counter() - start
    if tokens != work.prompt:
        raise BenchError(f"{command[0]} read {tokens} tokens in place of {work.prompt}")
    return tokens / seconds


def run_host(binary: Path, extra_flags: Sequence[str], work: Work) -> HostResult:
    if work.whole_command:
        # The random models have a token for each byte, and none for two of these.
        words = [binary, "run", "-model", work.model, "-raw", "-n", 1, "-json", *extra_flags]
        words += ["-threads", work.threads, "x" * work.prompt]
        speed = time_command(words, lambda output: json.loads(output)["prompt_tokens"], work)
        return HostResult("run", speed, 0, 0)

    def parse(output: str) -> HostResult:
        entry, *others = json.loads(output)
        if others:
            raise BenchError(f"{binary} timed several devices: choose one with --host-flags=-cpu")
        return HostResult(
            entry["backend"],
            positive(entry["prefill" if work.prompt else "decode"]),
            positive(entry["weight_bytes"]),
            positive(entry["ops_per_token"]),
        )

    command = [binary, "bench", "-model", work.model, "-p", work.prompt, "-n", work.generated]
    command += ["-r", work.repetitions, "-depth", work.depth, "-parallel", work.sequences]
    return run([*command, "-threads", work.threads, "-json", *extra_flags], parse)


def run_limits(program: Path, threads: int) -> Limits:
    def parse(output: str) -> Limits:
        reads = re.findall(r"([\d.]+) \(\w+ pages\)", output)
        (products,) = re.findall(r"^int8 GOP/s.*: ([\d.]+)$", output, re.MULTILINE)
        return Limits(max(map(positive, reads)) * 1e9, positive(products) * 1e9)

    return run([program, threads], parse)


def parse_bench(output: str) -> float:
    (entry,) = json.loads(output)
    return positive(entry["avg_ts"])


def parse_batched_bench(output: str) -> float:
    lines = [line for line in output.splitlines() if line.startswith("|")]
    header, _, *table = ([cell.strip() for cell in line.split("|")] for line in lines)
    rows = [dict(zip(header, cells, strict=True)) for cells in table]
    return mean(positive(row["S_TG t/s"]) for row in rows if row["B"] != "1")


@dataclass(frozen=True)
class Setting:
    flash_attention: bool
    repack: bool = False

    def __str__(self) -> str:
        return f"-fa {int(self.flash_attention)}" + (" -rtr 1" if self.repack else "")


@dataclass(frozen=True)
class Peer:
    """A folder with llama-bench and llama-batched-bench, of llama.cpp or of ik_llama.cpp."""

    folder: Path
    is_ik: bool

    @property
    def name(self) -> str:
        return "ik_llama.cpp" if self.is_ik else "llama.cpp"

    def settings(self) -> list[Setting]:
        repacks = (False, True) if self.is_ik else (False,)
        return [Setting(flash, repack) for flash in (True, False) for repack in repacks]

    def run(self, work: Work, setting: Setting) -> float:
        flags = ["-m", work.model, "-t", work.threads, "-fa", int(setting.flash_attention)]
        if work.sequences > 1:
            # It has no flag for repetitions, but runs once for each entry of a list. The last
            # entry is not counted: llama.cpp may exit before its logger has printed that row.
            flags += ["-npl", ",".join([str(work.sequences)] * work.repetitions + ["1"])]
            flags += ["-npp", work.depth, "-ntg", work.generated, "-tb", work.threads]
            flags += ["-c", work.sequences * (work.depth + work.generated)]
            flags += ["-rtr"] if setting.repack else []
            command = [self.folder / "llama-batched-bench", *flags]
            with TemporaryDirectory() as scratch:  # ik_llama.cpp leaves a log where it runs.
                return run(command, parse_batched_bench, stderr=self.is_ik, cwd=scratch)

        if self.is_ik and work.depth:
            flags += ["-p", 0, "-n", 0, "-gp", f"{work.depth},{work.generated}"]
        else:
            flags += ["-p", work.prompt, "-n", work.generated]
            flags += ["-d", work.depth] if work.depth else []
        flags += ["-r", 1 if work.whole_command else work.repetitions, "-o", "json"]
        flags += ["-rtr", 1] if setting.repack else []
        command = [self.folder / "llama-bench", *flags]
        if work.whole_command:
            command += ["-w", 0] if self.is_ik else ["--no-warmup"]
            return time_command(command, lambda output: json.loads(output)[0]["n_prompt"], work)
        return run(command, parse_bench)
