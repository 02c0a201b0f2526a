#!/usr/bin/env python3
"""Time `tensai-host serve` side by side with llama-server, through HTTP on loopback.

The servers take turns, and each ratio is the median of the rounds' own ratios against the peer's
better setting. Prompts are fresh token ids and replies are forced to one token, so that any weights
will do and both servers compute the same amount.
"""

import argparse
import json
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile

from programs import BenchError

HOST = "tensai-host"
FORCED_TOKEN = 1000
ORDINARY_TOKENS = range(2000, 20000)
LONG_PROMPT, SHORT_PROMPT, NEXT_TURN, FIRST_REPLY = 744, 32, 24, 16


@dataclass(frozen=True)
class Answer:
    first_token_seconds: float
    computed_tokens: int  # of the prompt


@dataclass(frozen=True)
class Round:
    tokens_per_second: float
    first_turn: Answer
    second_turn: Answer


@contextmanager
def serving(command: Sequence[object], health: str = "/health") -> Iterator[int]:
    """Starts a command, whose words may have {port}, and gives the port once it is healthy."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(word).replace("{port}", str(port)) for word in command]
    with TemporaryFile() as log, subprocess.Popen(words, stdout=log, stderr=log) as process:
        try:
            while not is_healthy(port, health):
                if process.poll() is not None:
                    log.seek(0)
                    raise BenchError(f"{words[0]} ended: {log.read()[-500:]!r}")
                time.sleep(0.005)
            yield port
        finally:
            # So that it stops the processes that it started.
            process.terminate()


def is_healthy(port: int, path: str) -> bool:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


def complete(port: int, prompt: list[int], length: int) -> Answer:
    body = {
        "prompt": prompt,
        "max_tokens": length,
        "temperature": 0,
        "logit_bias": {FORCED_TOKEN: 100},
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    first, usage = 0.0, None
    with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        start = time.perf_counter()
        headers = {"Content-Type": "application/json"}
        connection.request("POST", "/v1/completions", json.dumps(body), headers)
        response = connection.getresponse()
        if response.status != 200:
            raise BenchError(f"status {response.status}: {response.read()!r}")
        # The client shares the cores, so it parses no more than it must.
        for line in response:
            if line.startswith(b"data: {"):
                first = first or time.perf_counter() - start
                if b'"usage"' in line:
                    usage = json.loads(line.removeprefix(b"data: "))["usage"]
    if not usage or (usage["prompt_tokens"], usage["completion_tokens"]) != (len(prompt), length):
        raise BenchError(f"expected {len(prompt)} tokens and {length} more, found {usage}")
    return Answer(first, len(prompt) - usage["prompt_tokens_details"]["cached_tokens"])


def measure(port: int, seed: int, clients: int, length: int) -> Round:
    choices = random.Random(seed).choices
    prompts = [choices(ORDINARY_TOKENS, k=SHORT_PROMPT) for _ in range(clients)]
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda prompt: complete(port, prompt, length), prompts))
    speed = clients * length / (time.perf_counter() - start)

    prompt = choices(ORDINARY_TOKENS, k=LONG_PROMPT)
    first_turn = complete(port, prompt, FIRST_REPLY)
    prompt += [FORCED_TOKEN] * FIRST_REPLY + choices(ORDINARY_TOKENS, k=NEXT_TURN)
    return Round(speed, first_turn, complete(port, prompt, 1))


def commands(options: argparse.Namespace) -> dict[str, list[object]]:
    slot = max(1024, SHORT_PROMPT + options.tokens + 64)
    host = [options.host, "serve", "-model", options.model, "-threads", options.threads]
    host.append("-nocache")
    host += ["-spec", 0]  # Drafts would guess every forced token.
    peer = [options.llama / "llama-server", "-m", options.model, "--host", "127.0.0.1"]
    peer += ["--port", "{port}", "-t", options.threads, "-tb", options.threads]
    peer += ["-np", options.clients, "-c", options.clients * slot]
    peers = {f"llama-server -fa {flash}": [*peer, "-fa", flash] for flash in ("on", "off")}
    return {HOST: [*host, "-addr", "127.0.0.1:{port}"], **peers}


def report(rounds: dict[str, list[Round]], clients: int) -> None:
    # A power of -1 where less is better.
    rows: dict[str, tuple[Callable[[Round], float], int]] = {
        f"tokens/s, {clients} clients": (lambda each: each.tokens_per_second, 1),
        f"first token of {LONG_PROMPT}, ms": (lambda e: e.first_turn.first_token_seconds * 1e3, -1),
        "second turn's first token, ms": (lambda e: e.second_turn.first_token_seconds * 1e3, -1),
        f"second turn's computed tokens ({NEXT_TURN + 1} new)": (
            lambda each: each.second_turn.computed_tokens,
            -1,
        ),
    }
    print(f"| | {' | '.join(rounds)} | ratio |\n{'|---' * (len(rounds) + 2)}|")
    for title, (figure, power) in rows.items():
        columns = [[figure(each) for each in results] for results in rounds.values()]
        by_round = zip(*columns, strict=True)
        ratios = [min((own / peer) ** power for peer in peers) for own, *peers in by_round]
        cells = " | ".join(f"{median(column):.1f}" for column in columns)
        print(f"| {title} | {cells} | {median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f}) |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--llama", type=Path, required=True, help="the folder with llama-server")
    parser.add_argument("--host", type=Path, default=Path("build/bin/tensai-host"))
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=128, help="in each client's reply")
    options = parser.parse_args()

    with ExitStack() as stack:
        ports = {name: stack.enter_context(serving(it)) for name, it in commands(options).items()}
        rounds: dict[str, list[Round]] = {name: [] for name in ports}
        for port in ports.values():
            complete(port, list(ORDINARY_TOKENS[:128]), 4)
        for number in range(options.rounds):
            for name in list(ports)[:: -1 if number % 2 else 1]:
                rounds[name].append(measure(ports[name], number, options.clients, options.tokens))
                print(f"{name}: {rounds[name][-1]}", file=sys.stderr)
    report(rounds, options.clients)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"compare_serve.py: {error}")
