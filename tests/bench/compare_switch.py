#!/usr/bin/env python3
"""Time a switch of models, and a restart with a long system prompt, beside Ollama and llama-server.

Each time runs to the end of a chat's reply of one token. The servers take turns, each with room for
one model, and each has loaded both files before, so they are in the page cache.
"""

import argparse
import json
import os
import random
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from compare import count, existing, note, ratio_cell
from compare_serve import HOST, serving
from programs import BenchError, run

NAMES = ("first", "second")
CONTEXT = 8192


@dataclass(frozen=True)
class Contender:
    command: list[object]
    health: str = "/health"
    keeps_prefixes: bool = False
    environment: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def serving(self) -> Iterator[int]:
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        with serving(["env", *variables, *self.command], self.health) as port:
            yield port


def ask(port: int, model: str, question: str, system: str = "Be brief.") -> int:
    """Returns the prompt's length."""
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    body = json.dumps({"model": model, "messages": messages, "max_tokens": 1, "temperature": 0})
    with closing(HTTPConnection("127.0.0.1", port, timeout=1200)) as connection:
        connection.request(
            "POST", "/v1/chat/completions", body, {"Content-Type": "application/json"}
        )
        response = connection.getresponse()
        if response.status != 200:
            raise BenchError(f"status {response.status}: {response.read()!r}")
        return int(json.load(response)["usage"]["prompt_tokens"])


def set_up(options: argparse.Namespace, folder: Path) -> dict[str, Contender]:
    models = folder / "tensai"
    models.mkdir()
    for name, file in zip(NAMES, options.models, strict=True):
        (models / f"{name}.gguf").symlink_to(file.resolve())
    threads = options.threads
    memory = max(file.stat().st_size for file in options.models) * 7 // 4
    host = [options.host, "serve", "-addr", "127.0.0.1:{port}", "-threads", threads]
    llama = [options.llama / "llama-server", "--port", "{port}", "--models-dir", models]
    llama += ["--models-max", 1, "-t", threads, "-c", CONTEXT, "--no-warmup"]
    home = {"HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    variables = {"OLLAMA_HOST": "127.0.0.1:{port}", "OLLAMA_MODELS": str(folder / "store")}
    variables |= {"OLLAMA_MAX_LOADED_MODELS": "1", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
    ollama = Contender(
        [options.ollama, "serve"], "/", False, home | variables | {"OLLAMA_NO_CLOUD": "1"}
    )
    with ollama.serving() as port:
        for name in NAMES:
            (folder / "Modelfile").write_text(
                f"FROM {models / name}.gguf\nPARAMETER num_thread {threads}\n"
            )
            client = ["env", f"HOME={folder}", f"OLLAMA_HOST=127.0.0.1:{port}", options.ollama]
            run([*client, "create", name, "-f", folder / "Modelfile"], str)
    contenders = {
        HOST: Contender([*host, "-memory", memory, "-ctx", CONTEXT], "/health", True, home),
        "Ollama": ollama,
        "llama-server": Contender(llama, "/health", False, home),
    }
    if options.cache_disk:
        (folder / "slots").mkdir()
        contenders["llama-server --cache-disk"] = Contender(
            [*llama, "--cache-disk", folder / "slots"], "/health", True, home
        )
    return contenders


def time_switches(contenders: dict[str, Contender], rounds: int) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    with ExitStack() as stack:
        ports = {name: stack.enter_context(each.serving()) for name, each in contenders.items()}
        for number in range(-len(NAMES), rounds):
            for name, port in ports.items():
                start = time.perf_counter()
                ask(port, NAMES[number % 2], f"Hi {number}")
                if number >= 0:
                    seconds[name].append(time.perf_counter() - start)
    return seconds


def time_restart(contender: Contender, system: str, question: str) -> float:
    """From the start of the server's process."""
    start = time.perf_counter()
    with contender.serving() as port:
        tokens = ask(port, NAMES[0], question, system)
        seconds = time.perf_counter() - start
    note(f"{contender.command[0]}: {tokens} tokens in {seconds:.2f} s")
    return seconds


def time_restarts(
    contenders: dict[str, Contender], options: argparse.Namespace
) -> dict[str, list[float]]:
    """A server that keeps nothing takes minutes, so it is timed once."""
    system = "".join(random.Random(0).choices("abcdefgh ", k=options.characters))
    first = {name: time_restart(each, system, "Hi") for name, each in contenders.items()}
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(options.rounds):
        for name, each in contenders.items():
            seconds[name].append(
                time_restart(each, system, f"{number}?") if each.keeps_prefixes else first[name]
            )
    return seconds


def report(work: str, seconds: dict[str, list[float]]) -> None:
    for name, times in seconds.items():
        ratios = [peer / own for own, peer in zip(seconds[HOST], times, strict=True)]
        ratio = "" if name == HOST else ratio_cell(ratios)
        print(f"| {work} | {name} | {median(times):.2f} | {ratio} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs=2, type=existing, metavar="GGUF", help="two that differ, of one size")
    add("--host", required=True, type=existing, help="the tensai-host program")
    add("--llama", required=True, type=existing, help="llama.cpp's folder of programs")
    add("--ollama", required=True, type=existing, help="the ollama program")
    add("--cache-disk", action="store_true", help="also llama-server with that flag")
    add("--characters", type=int, default=6000, help="of the system prompt; 0 for no restart")
    add("--threads", type=count, default=len(os.sched_getaffinity(0)), help="(default: all)")
    add("--rounds", type=count, default=5, help="(default: 5)")
    options = parser.parse_args()
    try:
        with TemporaryDirectory() as folder:
            contenders = set_up(options, Path(folder))
            print("| work | server | seconds | times ours |\n|---|---|---|---|")
            report("switch", time_switches(contenders, options.rounds))
            if options.characters:
                report("restart", time_restarts(contenders, options))
    except BenchError as error:
        note(f"error: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
