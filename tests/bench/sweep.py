#!/usr/bin/env python3
"""Time every command and route on a small and a large input, beside llama.cpp where it has one.

Each round reads other passages of Python's own manual, so that no prefix cache helps.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from tempfile import TemporaryDirectory

from compare_serve import serving
from programs import BenchError

TEXT = " ".join(" ".join(topics.values()).split())
STARTS = count(0, 3001)
SCHEMA = {
    "type": "object",
    "properties": {"topic": {"enum": ["syntax", "types"]}, "summary": {"type": "string"}},
    "required": ["topic", "summary"],
}
Job = Callable[[], object]


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    ours: Job
    peer: Job | None = None


def passage(characters: int) -> str:
    start = next(STARTS) % (len(TEXT) // 2)
    return TEXT[start : start + characters]


def dialogue(turns: int, characters: int) -> list[dict[str, str]]:
    roles = ("user", "assistant")
    return [{"role": roles[turn % 2], "content": passage(characters)} for turn in range(turns)]


def questions(number: int, characters: int) -> dict[str, object]:
    asked = {f"q{i}": {"type": "noul", "instructions": passage(40)} for i in range(number)}
    return {"state": passage(characters), "questions": asked}


def command(*words: object, stdin: str = "") -> Job:
    line = [str(word) for word in words]

    def job() -> None:
        done = subprocess.run(line, input=stdin.encode(), capture_output=True, check=False)
        if done.returncode != 0:
            raise BenchError(f"{line[:2]} ended with {done.returncode}: {done.stderr[-500:]!r}")

    return job


def request(port: int, route: str, body: object = None) -> Job:
    data = None if body is None else json.dumps(body)

    def job() -> None:
        with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            headers = {"Content-Type": "application/json"}
            connection.request("POST" if data else "GET", route, data, headers)
            response = connection.getresponse()
            answer = response.read()
        if response.status != 200:
            raise BenchError(f"{route}: status {response.status}: {answer[:500]!r}")

    return job


def command_rows(options: argparse.Namespace, folder: Path) -> Iterator[Row]:
    host, model = options.host, ("-model", options.model)
    tuned = (*model, "-threads", options.threads)
    for name in ("version", "help", "manual man", "models", "plugins"):
        yield Row(name, "", command(host, *name.split()))
    for name in ("plan", "inspect"):
        for file in (options.model, options.large):
            yield Row(name, file.stem, command(host, name, "-model", file))
    for work, text in (("100 bytes", passage(100)), ("8 MB", (TEXT * 30)[:8_000_000])):
        yield Row("tokenize", work, command(host, "tokenize", *model, stdin=text))
    for turns in (1, 2001):
        body = json.dumps({"messages": dialogue(turns, 400)})
        yield Row("template", f"{turns} turns", command(host, "template", *model, stdin=body))
    for size in (100, 10_000):
        text = passage(size)
        yield Row("run", f"{size} bytes", command(host, "run", *tuned, "-n", 32, text))
    schema = folder / "schema.json"
    schema.write_text(json.dumps(SCHEMA))
    constrained = ("-n", 32, "-schema", schema, passage(100))
    yield Row("run -schema", "100 bytes", command(host, "run", *tuned, *constrained))
    for turns in (1, 10):
        lines = "\n".join(passage(100) for _ in range(turns))
        yield Row("chat", f"{turns} turns", command(host, "chat", *tuned, "-n", 32, stdin=lines))
    for number, size in ((1, 100), (50, 4000)):
        body = json.dumps(questions(number, size))
        yield Row("ask", f"{number} questions", command(host, "ask", "-batch", *tuned, stdin=body))
    for number in (1, 500):
        lines = "\n".join(passage(200) for _ in range(number))
        flags = ("-model", options.embedder, "-threads", options.threads)
        yield Row("embed", f"{number} texts", command(host, "embed", *flags, stdin=lines))
    for number in (3, 500):
        ids = ("-ids", ",".join(map(str, range(1000, 1000 + number))), "-o", folder / "logits.npy")
        yield Row("logits", f"{number} ids", command(host, "logits", *tuned, *ids))
    yield from file_rows(options, folder)


def file_rows(options: argparse.Namespace, folder: Path) -> Iterator[Row]:
    text, out, threads = folder / "text", folder / "out.gguf", options.threads
    text.write_text(passage(30_000))
    for name, output in (("perplexity", ()), ("imatrix", ("-o", out))):
        for size, chunks in ((64, 1), (512, 3)):
            ours = ("-model", options.model, "-threads", threads, "-file", text, "-ctx", size)
            peer = ("-m", options.model, "-t", threads, "-f", text, "-c", size)
            yield Row(
                name,
                f"{chunks} of {size} tokens",
                command(options.host, name, *ours, "-chunks", chunks, *output),
                command(options.llama / f"llama-{name}", *peer, "--chunks", chunks, *output),
            )
    for kind in ("Q8_0", "Q5_K_M"):
        files = (options.floats, out, kind)
        ours_job = command(options.host, "quantize", *files, "-threads", threads)
        peer_job = command(options.llama / "llama-quantize", *files, threads)
        yield Row("quantize", kind, ours_job, peer_job)


def route_rows(port: int, peer_port: int) -> Iterator[Row]:
    def both(route: str, work: str, body: object = None) -> Row:
        return Row(route, work, request(port, route, body), request(peer_port, route, body))

    for route in ("/health", "/v1/models", "/metrics"):
        yield both(route, "")
    yield Row("/", "", request(port, "/"))
    yield both("/tokenize", "100 bytes", {"content": passage(100)})
    yield both("/tokenize", "1 MB", {"content": (TEXT * 4)[:1_000_000]})
    # A reply of this length is seldom ended by the model, so both servers do the same work.
    short = {"model": "tensai", "max_tokens": 16, "max_output_tokens": 16, "temperature": 0}
    for size in (100, 4000):
        work = f"{size} bytes"
        yield both("/v1/completions", work, {**short, "prompt": passage(size)})
        yield both("/v1/chat/completions", work, {**short, "messages": dialogue(1, size)})
        yield both("/v1/messages", work, {**short, "messages": dialogue(1, size)})
        yield both("/v1/responses", work, {**short, "input": passage(size)})
    format_of = {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}
    extras: dict[str, dict[str, object]] = {
        "sampled stream": {"temperature": 1, "top_p": 0.95, "seed": 1, "stream": True},
        "logprobs": {"logprobs": True, "top_logprobs": 20},
        "schema": {"response_format": format_of},
    }
    for work, extra in extras.items():
        yield both("/v1/chat/completions", work, {**short, "messages": dialogue(1, 100), **extra})
    for turns in (1, 501):
        body = {**short, "messages": dialogue(turns, 400)}
        yield both("/v1/messages/count_tokens", f"{turns} turns", body)
    for number, size in ((1, 100), (50, 4000)):
        job = request(port, "/v1/systemone", questions(number, size))
        yield Row("/v1/systemone", f"{number} questions", job)
    for number in (1, 200):
        texts = [passage(200) for _ in range(number)]
        job = request(port, "/v1/embeddings", {"input": texts})
        yield Row("/v1/embeddings", f"{number} texts", job)
        job = request(port, "/v1/rerank", {"query": passage(40), "documents": texts})
        yield Row("/v1/rerank", f"{number} texts", job)


def milliseconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return (time.perf_counter() - start) * 1e3


def report(name: str, work: str, rounds: Sequence[Sequence[float]]) -> None:
    cells = [f"{median(column):.1f}" for column in zip(*rounds, strict=True)]
    if len(cells) > 1:
        ratios = [peer / ours for ours, peer in rounds]
        cells.append(f"{median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})")
    print(f"| `{name}` | {work} | {' | '.join([*cells, '', ''][:3])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a quantized GGUF of a small chat model")
    parser.add_argument("--floats", type=Path, required=True, help="a GGUF to quantize")
    parser.add_argument("--large", type=Path, required=True, help="a GGUF that is only described")
    parser.add_argument("--embedder", type=Path, required=True)
    parser.add_argument("--reranker", type=Path, required=True)
    parser.add_argument("--llama", type=Path, required=True, help="the folder with its programs")
    parser.add_argument("--host", type=Path, default=Path("build/bin/tensai-host"))
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a pattern for the rows' names")
    options = parser.parse_args()

    host = [options.host, "serve", "-model", options.model, "-threads", options.threads]
    host += ["-embed", options.embedder, "-rerank", options.reranker, "-addr", "127.0.0.1:{port}"]
    peer = [options.llama / "llama-server", "-m", options.model, "-t", options.threads]
    peer += ["--host", "127.0.0.1", "--port", "{port}", "--metrics"]
    times: dict[tuple[str, str], list[list[float]]] = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        ports = [stack.enter_context(serving(each)) for each in (host, peer)]
        for _ in range(options.rounds):
            for row in (*command_rows(options, folder), *route_rows(*ports)):
                if re.search(options.only, row.name):
                    taken = [milliseconds(job) for job in (row.ours, row.peer) if job]
                    times.setdefault((row.name, row.work), []).append(taken)
    print("| | input | ours, ms | llama.cpp, ms | ratio |\n|---|---|---|---|---|")
    for (name, work), rounds in times.items():
        report(name, work, rounds)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"sweep.py: {error}")
