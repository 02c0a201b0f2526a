#!/usr/bin/env python3
"""Compare `quantize`, `imatrix` and `perplexity` with llama.cpp's programs on one F16 GGUF.

Needs NumPy and the gguf package. Prints Markdown tables. llama.cpp's files are kept in the work
folder and used again.
"""

import argparse
import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import programs

TYPES = "Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q2_K Q3_K_S Q4_K_S Q5_K_S Q6_K IQ4_NL IQ4_XS TQ1_0 TQ2_0"
SAMPLE_ROWS = 32


def run(*words: object) -> str:
    return programs.run(words, str)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def read_tensors(path: Path) -> dict[str, Any]:
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


@dataclass(frozen=True)
class Bench:
    host: Path
    peer: Path
    model: Path
    calibration: Path
    text: Path
    work: Path
    chunks: int
    threads: int

    def peer_importance(self) -> Path:
        path = self.work / "peer-imatrix.gguf"
        if not path.exists():
            flags = ["-f", self.calibration, "-o", path, "--no-ppl", *self.peer_flags()]
            run(self.peer / "llama-imatrix", *flags)
        return path

    def peer_flags(self) -> list[object]:
        return ["-m", self.model, "-c", 512, "--chunks", self.chunks, "-t", self.threads]

    def host_flags(self) -> list[object]:
        return ["-chunks", self.chunks, "-threads", self.threads]

    def output(self, program: str, source: Path, kind: str, importance: Path | None) -> Path:
        return self.work / f"{program}-{source.stem}-{kind}{'-i' if importance else ''}.gguf"

    def ours(self, source: Path, kind: str, importance: Path | None) -> Path:
        path = self.output("ours", source, kind, importance)
        flags = ["-imatrix", importance] if importance else []
        run(self.host, "quantize", "-threads", self.threads, *flags, source, path, kind)
        return path

    def theirs(self, source: Path, kind: str, importance: Path | None) -> Path:
        path = self.output("peer", source, kind, importance)
        flags = ["--imatrix", importance] if importance else []
        if not path.exists():
            run(self.peer / "llama-quantize", *flags, source, path, kind, self.threads)
        return path

    def write_sample(self) -> Path:
        """The model with only the first rows of each matrix."""
        path = self.work / "sample.gguf"
        reader = gguf.GGUFReader(self.model)
        architecture = reader.fields["general.architecture"].contents()
        writer = gguf.GGUFWriter(path, architecture)
        for key, field in reader.fields.items():
            if key.startswith(f"{architecture}."):
                writer.add_key_value(key, field.contents(), *field.types)
        for tensor in reader.tensors:
            writer.add_tensor(tensor.name, tensor.data[:SAMPLE_ROWS])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path

    def errors(self, kinds: list[str]) -> None:
        """The root of the squared error, weighted by the importance where that was given."""
        sample = self.write_sample()
        exact = read_tensors(sample)
        sums = read_tensors(self.peer_importance())

        def squared_error(tensor: Any, weighted: bool) -> float:
            values = gguf.dequantize(tensor.data, tensor.tensor_type)
            squares = np.square(values - exact[tensor.name].data.astype(np.float32))
            if weighted and (entry := sums.get(f"{tensor.name}.in_sum2")):
                squares *= entry.data / entry.data.mean()
            return float(squares.sum(dtype=np.float64))

        heading("type", "error, ours / theirs", "with an importance matrix")
        for kind in kinds:
            ratios = []
            for importance in (None, self.peer_importance()):
                ours = read_tensors(self.ours(sample, kind, importance))
                totals = np.zeros(2)
                for name, other in read_tensors(self.theirs(sample, kind, importance)).items():
                    if ours[name].tensor_type != other.tensor_type:
                        raise SystemExit(f"{kind}: the mixes differ in {name}")
                    if kind.startswith(other.tensor_type.name):
                        totals += [squared_error(t, bool(importance)) for t in (ours[name], other)]
                ratios.append(f"{np.sqrt(totals[0] / totals[1]):.3f}")
            row(kind, *ratios)

    def measure(self, model: Path, *flags: object) -> Any:
        words = ["-model", model, "-file", self.text, "-json", "-nocache"]
        words += [*self.host_flags(), *flags]
        return json.loads(run(self.host, "perplexity", *words))

    def divergence(self, kinds: list[str]) -> None:
        heading("type", "importance matrix", "KL, ours", "KL, theirs", "ratio")
        for kind in kinds:
            for importance in (None, self.peer_importance()):
                files = [make(self.model, kind, importance) for make in (self.ours, self.theirs)]
                results = [self.measure(file, "-base", self.model) for file in files]
                cells = [f"{result['kl']:.4f} ± {result['kl_error']:.4f}" for result in results]
                ratio = results[0]["kl"] / results[1]["kl"]
                row(kind, "yes" if importance else "no", *cells, f"{ratio:.2f}")

    def speed(self, kinds: list[str]) -> None:
        heading("type", "seconds, ours", "theirs", "CPU seconds, ours", "theirs")
        for kind in kinds:
            self.output("peer", self.model, kind, None).unlink(missing_ok=True)
            walls, cpus = [], []
            for make in (self.ours, self.theirs):
                os.sync()
                before, started = os.times(), time.monotonic()
                make(self.model, kind, None)
                walls.append(f"{time.monotonic() - started:.2f}")
                cpus.append(f"{sum(os.times()[2:4]) - sum(before[2:4]):.2f}")
            row(kind, *walls, *cpus)

    def tools(self, kinds: list[str]) -> None:
        """Perplexities, importance matrices, and llama-quantize reading ours."""
        words = [self.peer / "llama-perplexity", "-f", self.text, *self.peer_flags()]
        log = subprocess.run(list(map(str, words)), capture_output=True, check=True)
        (theirs,) = re.findall(rb"PPL = (\S+) \+/- (\S+)", log.stdout + log.stderr)
        ours = self.measure(self.model)
        print(f"perplexity: ours {ours['perplexity']:.4f} ± {ours['error']:.4f}, ", end="")
        print(f"theirs {float(theirs[0]):.4f} ± {float(theirs[1]):.4f}")

        path = self.work / "our-imatrix.gguf"
        words = ["-model", self.model, "-file", self.calibration, "-o", path, *self.host_flags()]
        run(self.host, "imatrix", *words)
        found, everything = read_tensors(path), read_tensors(self.peer_importance())
        # Newer files also hold statistics, which quantizing does not use.
        expected = {name: t for name, t in everything.items() if name.endswith(("sum2", "counts"))}
        worst = max(np.abs(found[name].data / t.data - 1).max() for name, t in expected.items())
        print(f"imatrix: {len(found)} tensors for {len(expected)}, apart by at most {worst:.2%}")
        for kind in kinds:
            output = self.work / "peer-with-our-imatrix.gguf"
            run(self.peer / "llama-quantize", "--imatrix", path, self.write_sample(), output, kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["errors", "divergence", "speed", "tools"])
    parser.add_argument("types", nargs="*", default=TYPES.split())
    for name, meaning in {
        "host": "tensai-host",
        "peer": "the folder of llama.cpp's programs",
        "model": "an F16 GGUF",
        "calibration": "the text for importance matrices",
        "text": "the text to score",
        "work": "a folder for the files that are made",
    }.items():
        parser.add_argument(f"--{name}", type=Path, required=True, help=meaning)
    parser.add_argument("--chunks", type=int, default=4)
    parser.add_argument("--threads", type=int, default=2)
    options = vars(parser.parse_args())
    part, kinds = options.pop("part"), options.pop("types")
    options["work"].mkdir(parents=True, exist_ok=True)
    getattr(Bench(**options), part)(kinds)


if __name__ == "__main__":
    main()
