"""ABI 1.0 is fixed. abi-1.0/ holds its SDK and two of its families, and never changes."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from installation import LLAMA, ROOT, error_of, run

FROZEN, CURRENT = ROOT / "tests/sdk/abi-1.0", ROOT / "sdk/include"
HEADERS = sorted(path.relative_to(FROZEN) for path in FROZEN.rglob("*.h"))
CC = [os.environ.get("CC", "cc"), "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def code_of(header: Path) -> str:
    return re.sub(r"//.*", "", header.read_text())


def items_of(body: str, separator: str) -> list[str]:
    return [" ".join(item.split()) for item in body.split(separator) if item.strip()]


def structs_of(header: Path) -> dict[str, list[str]]:
    found = re.findall(r"struct (\w+) \{(.*?)\}", code_of(header), re.DOTALL)
    return {name: items_of(body, ";") for name, body in found}


def can_grow(fields: list[str]) -> bool:
    return fields[0] == "uint32_t struct_size"


@pytest.mark.parametrize("header", sorted(CURRENT.glob("tensai/abi/*.h")), ids=lambda p: p.name)
def test_a_header_is_c_by_itself(header):
    run(*CC, "-fsyntax-only", "-I", CURRENT, "-x", "c", header)


@pytest.mark.parametrize("header", HEADERS, ids=str)
def test_structs_only_grow_at_their_end(header):
    now = structs_of(CURRENT / header)
    for name, fields in structs_of(FROZEN / header).items():
        assert (now[name][: len(fields)] if can_grow(fields) else now[name]) == fields


def test_offsets_sizes_and_constants_are_as_they_were(tmp_path):
    numbers, words = [], []
    for header in HEADERS:
        for name, fields in structs_of(FROZEN / header).items():
            for field in fields:
                member = (re.search(r"\(\*(\w+)\)", field) or re.search(r"(\w+)(\[|$)", field))[1]
                numbers += [f"offsetof({name}, {member})", f"sizeof((({name}*)0)->{member})"]
            numbers += [] if can_grow(fields) else [f"sizeof({name})"]
        code = code_of(FROZEN / header)
        numbers += re.findall(r"^  (TENSAI_\w+)", code, re.MULTILINE)
        numbers += re.findall(r"#define (TENSAI_(?!ABI_MINOR)\w+) \w", code)
        words += re.findall(r'#define (TENSAI_\w+) "', code)
    assert len(numbers) > 200
    lines = ["#include <stddef.h>", "#include <stdio.h>", *(f'#include "{h}"' for h in HEADERS)]
    lines += ["int main(void) {", *(f'puts("{word} " {word});' for word in words)]
    lines += [*(f'printf("{number} %zu\\n", (size_t){number});' for number in numbers), "}\n"]

    def printed_with(folder):
        run(*CC, "-I", folder, "-x", "c", "-o", tmp_path / "print", "-", input="\n".join(lines))
        return run(tmp_path / "print").splitlines()

    assert printed_with(CURRENT) == printed_with(FROZEN)


def build_for_1_0(installed, project):
    # -I comes before the installed SDK's -isystem.
    plugin = installed.build(project, f"-I'{FROZEN}'")
    assert installed.json("plugins", "check", "-json", plugin)[0]["detail"].endswith("ABI 1.0")
    return ["-plugins", plugin.parent]


def test_a_backend_built_for_1_0_runs(installed, tmp_path):
    flags = [
        *build_for_1_0(installed, installed.example("plain-c", tmp_path)),
        "-backend",
        "plain-c",
    ]
    found = installed.logits(LLAMA, LLAMA, tmp_path / "found.npy", *flags)
    assert error_of(found, np.load(LLAMA / "logits.npy")) < 1e-3


@pytest.mark.parametrize(
    ("family", "architectures"), [("llama", "llama"), ("qwen3_5", "qwen35 qwen3_5 qwen3_5_text")]
)
def test_the_ops_of_1_0_mean_what_they_did(installed, tmp_path, family, architectures):
    shutil.copy(FROZEN / f"families/{family}.cpp", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(old CXX)\nfind_package(tensai-sdk 1.0)\n"
        f"tensai_add_plugin({family} KIND family SOURCES {family}.cpp "
        f"ARCHITECTURES {architectures})\n"
    )
    flags, fixture = build_for_1_0(installed, tmp_path), LLAMA.with_name(family)
    for model in fixture, fixture / "model.gguf":
        found = installed.logits(model, fixture, tmp_path / "found.npy", *flags)
        assert error_of(found, np.load(fixture / "logits.npy")) < 1e-3
        assert np.array_equal(found, installed.logits(model, fixture, tmp_path / "now.npy"))


def test_a_family_built_for_1_0_runs(installed, tmp_path):
    shutil.copy(ROOT / "tests/sdk/bigram.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(bigram C)\nfind_package(tensai-sdk 1.0)\n"
        "tensai_add_plugin(bigram KIND family SOURCES bigram.c ARCHITECTURES bigram)\n"
    )
    table = np.random.default_rng(1).standard_normal((300, 8), dtype=np.float32)
    header = b'{"table": {"dtype": "F32", "shape": [300, 8], "data_offsets": [0, 9600]}}'
    weights = len(header).to_bytes(8, "little") + header + table.tobytes()
    (tmp_path / "model.safetensors").write_bytes(weights)
    (tmp_path / "config.json").write_text('{"model_type": "bigram", "context": 128}')

    flags = build_for_1_0(installed, tmp_path)
    found = installed.logits(tmp_path, LLAMA, tmp_path / "found.npy", *flags)
    ids = np.loadtxt(LLAMA / "ids.txt", dtype=int, delimiter=",")
    assert error_of(found, table[ids] @ table.T) < 1e-5
