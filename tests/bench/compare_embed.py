#!/usr/bin/env python3
"""Time embeddings side by side with llama.cpp and ONNX Runtime, by command and through HTTP.

The programs take turns. A ratio is the median of the rounds' own ratios against llama.cpp's better
file. A command's time includes its start. ONNX Runtime has no command or server here: it runs in
this process, with its model loaded and the texts sorted by length.
"""

import argparse
import importlib
import json
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from compare_serve import HOST, serving
from programs import BenchError, run

SHORT_TEXT = "How do I reset my password?"
LONGEST = 150  # words
Embed = Callable[[Sequence[str]], int]  # returns the number of vectors


def mixed_texts(path: Path, count: int) -> list[str]:
    """Runs of 3 to 150 words, evenly spread on a logarithmic scale."""
    words = [word for word in path.read_text("utf-8-sig").split() if word.rstrip(".,").isalpha()]
    chance = random.Random(0)
    if len(words) <= LONGEST:
        raise BenchError(f"{path} has {len(words)} words, and more than {LONGEST} are needed")
    runs = [
        (chance.randrange(len(words) - LONGEST), round(3 * (LONGEST / 3) ** chance.random()))
        for _ in range(count)
    ]
    return [" ".join(words[at : at + size]) for at, size in runs]


@contextmanager
def as_file(texts: Sequence[str]) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "texts")).write_text("\n".join(texts), "utf-8")
        yield path


def by_host_command(options: argparse.Namespace, texts: Sequence[str]) -> int:
    command = [options.host, "embed", "-model", options.model, "-threads", options.threads]
    with as_file(texts) as source:
        redirected = ["sh", "-c", 'exec "$@" <"$0"', source, *command]
        return run(redirected, lambda output: output.count("\n"))


def by_llama_command(options: argparse.Namespace, file: Path, texts: Sequence[str]) -> int:
    with as_file(texts) as source:
        command = [options.llama / "llama-embedding", "-m", file, "-f", source, "--no-warmup"]
        command += ["-t", options.threads, "-b", 512, "--embd-output-format", "array"]
        # It may exit before its logger has printed all, so only its status tells.
        return run([*command, *options.llama_flags.split()], lambda _: len(texts))


def post(port: int, path: str, body: object) -> bytes:
    with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise BenchError(f"status {response.status}: {response.read()!r}")
        return response.read()


def by_http(port: int, texts: Sequence[str]) -> int:
    body = {"input": texts, "encoding_format": "base64"}
    return post(port, "/v1/embeddings", body).count(b'"index"')


def by_onnx(options: argparse.Namespace, file: Path) -> Embed:
    numpy, runtime, tokenizers = map(
        importlib.import_module, ("numpy", "onnxruntime", "tokenizers")
    )
    tokenizer = tokenizers.Tokenizer.from_file(str(options.model / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    session = runtime.InferenceSession(str(file), settings)

    def embed(texts: Sequence[str]) -> int:
        rows, count = sorted((each.ids for each in tokenizer.encode_batch(texts)), key=len), 0
        while rows:
            size = max(1, 1024 // len(rows[-1]))
            rows, batch = rows[:-size], rows[-size:]
            ids = numpy.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            mask = (ids != 0).astype(ids.dtype)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            count += len(
                numpy.einsum("tpw,tp->tw", session.run(None, inputs)[0], mask.astype("f4"))
            )
        return count

    return embed


def start_servers(options: argparse.Namespace, stack: ExitStack) -> dict[str, Embed]:
    host = [options.host, "serve", "-model", options.model, "-threads", options.threads]
    commands = {HOST: [*host, "-addr", "127.0.0.1:{port}"]}
    for file in options.gguf:
        peer = [options.llama / "llama-server", "-m", file, "--embeddings", "--port", "{port}"]
        peer += ["--host", "127.0.0.1", "-t", options.threads, "-np", 16, "-b", 512, "-ub", 512]
        commands[file.name] = [*peer, "-c", 16 * 512, "-lv", 1, *options.llama_flags.split()]
    return {
        name: partial(by_http, stack.enter_context(serving(it))) for name, it in commands.items()
    }


def compare(title: str, programs: dict[str, Embed], calls: list[list[str]], rounds: int) -> None:
    speeds: dict[str, list[float]] = {name: [] for name in programs}
    for number in range(rounds):
        for name in list(programs)[:: -1 if number % 2 else 1]:
            time.sleep(0.1)  # for the last one's threads to stop spinning
            programs[name]([SHORT_TEXT])
            start = time.perf_counter()
            count = sum(map(programs[name], calls))
            speeds[name].append(count / (time.perf_counter() - start))
            if count != sum(map(len, calls)):
                raise BenchError(f"{name} gave {count} vectors for {sum(map(len, calls))} texts")
    line = f"{title}: " + "; ".join(f"{name} {median(each):.1f}" for name, each in speeds.items())
    if HOST in speeds:
        ratios = [own / max(peers) for own, *peers in zip(*speeds.values(), strict=True)]
        line += f"; ratio {median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
    print(line, flush=True)


def main() -> None:
    ways = ["command", "http", "onnx"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a sentence-transformers folder")
    parser.add_argument("--text", type=Path, required=True, help="prose to take the texts from")
    parser.add_argument("--gguf", type=Path, nargs="+", required=True, help="for llama.cpp")
    parser.add_argument("--onnx", type=Path, nargs="+", default=[], help="for ONNX Runtime")
    parser.add_argument("--llama", type=Path, required=True, help="the folder with its programs")
    parser.add_argument("--llama-flags", default="")
    parser.add_argument("--host", type=Path, default=Path("build/bin/tensai-host"))
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--texts", type=int, default=2000)
    parser.add_argument("--ways", nargs="+", choices=ways, default=ways)
    options = parser.parse_args()

    texts = mixed_texts(options.text, options.texts)
    print("texts a second")
    for way in options.ways:
        with ExitStack() as stack:
            programs: dict[str, Embed] = {HOST: partial(by_host_command, options)}
            programs |= {
                file.name: partial(by_llama_command, options, file) for file in options.gguf
            }
            if way == "http":
                programs = start_servers(options, stack)
            elif way == "onnx":
                programs = {file.name: by_onnx(options, file) for file in options.onnx}
            repeats = 5 if way == "command" else 100
            compare(f"{way}, one short text", programs, [[SHORT_TEXT]] * repeats, options.rounds)
            compare(f"{way}, {len(texts)} texts", programs, [texts], options.rounds)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, ImportError) as error:
        sys.exit(f"compare_embed.py: {error}")
