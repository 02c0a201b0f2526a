"""This very build under qemu-user, which kills a program for an instruction that its CPU lacks."""

import json

import numpy as np
import pytest
from installation import BUILD, LLAMA, error_of, run

FIXTURES = LLAMA.parent
# qemu64 has no more than SSE3, Nehalem no AVX and SandyBridge no AVX2. Without XSAVE, a CPU still
# reports AVX2, but the system does not save its registers.
BACKENDS = dict.fromkeys(["qemu64", "Nehalem", "SandyBridge", "Haswell,-xsave"], "cpu-generic")
BACKENDS["Haswell"] = "cpu-avx2"


@pytest.fixture(params=BACKENDS)
def cpu(request, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("TENSAI_REPACK_GIB", "0")
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)
    return request.param


def emulated(cpu, *words):
    return run("qemu-x86_64", "-cpu", cpu, BUILD / "bin/tensai-host", *words)


def test_wider_backends_are_skipped(cpu):
    reasons = {p["name"]: p["reason"] for p in json.loads(emulated(cpu, "plugins", "-json"))}
    assert "this CPU lacks" in reasons["cpu-avx512"]
    assert ("this CPU lacks" in reasons["cpu-avx2"]) == (cpu != "Haswell")
    plan = json.loads(emulated(cpu, "plan", "-json", "-model", FIXTURES / "wide/Q4_K_M.gguf"))
    assert plan["backend"] == BACKENDS[cpu]


@pytest.mark.parametrize("name", ["llama", "gpt-oss", "qwen3_5"])
def test_logits_are_transformers(cpu, name, tmp_path):
    ids = (FIXTURES / name / "ids.txt").read_text().strip()
    emulated(
        cpu, "logits", "-model", FIXTURES / name, "-f32", "-ids", ids, "-o", tmp_path / "a.npy"
    )
    assert error_of(np.load(tmp_path / "a.npy"), np.load(FIXTURES / name / "logits.npy")) < 1e-3


def test_quantizing_writes_the_same_bytes_and_the_file_answers(cpu, tmp_path):
    here, there = tmp_path / "here.gguf", tmp_path / "there.gguf"
    run(BUILD / "bin/tensai-host", "quantize", FIXTURES / "wide", here, "Q4_K_M")
    emulated(cpu, "quantize", FIXTURES / "wide", there, "Q4_K_M")
    assert here.read_bytes() == there.read_bytes()
    reply = emulated(cpu, "run", "-json", "-n", 8, "-temp", 1, "-seed", 1, "-model", there, "Hello")
    assert json.loads(reply)["completion_tokens"] > 0
