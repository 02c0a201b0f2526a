"""Runs tests/bench/compare_gpu.py on the real program and a stand-in for llama.cpp."""

import subprocess
import sys
from pathlib import Path

import pytest
from program import FIXTURES

SCRIPT = Path(__file__).parents[1] / "bench/compare_gpu.py"
PEER = """#!/bin/sh
[ "$1" = --list-devices ] && echo "  $DEVICE: stand-in" || echo '[{"avg_ts": 100}]'
"""
# The op suite has a test of its own. $SWAP makes the GPU compute another model.
HOST = """#!/bin/sh
[ "$2" = check ] && exit $CHECK
[ "$1$8" = logits-backend ] && [ "$SWAP" ] && set -- logits -model "$SWAP" $4 $5 $6 $7
exec "$TENSAI_HOST" "$@"
"""


@pytest.fixture
def compare(monkeypatch, tmp_path):
    for name, text in {"llama-bench": PEER, "host": HOST}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(**changes):
        usual = {"XDG_CACHE_HOME": tmp_path, "DEVICE": "Vulkan0", "CHECK": 0}
        for name, value in (usual | changes).items():
            monkeypatch.setenv(name, str(value))
        flags = ["--host", "host", "--llama", ".", "--rounds", "1", "--row", "prefill:4"]
        command = [sys.executable, "-B", SCRIPT, FIXTURES / "llama/model.gguf", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_the_checks_come_before_the_table(compare):
    done = compare()
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert lines[1].startswith("- Every op passes on llvmpipe")
    assert lines[2].startswith("- The logits of model.gguf are within 0.")
    assert lines[-1].startswith("| model.gguf | prefill 4 |")
    assert "vulkan" in lines[-1]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"DEVICE": "BLAS"}, "has no Vulkan device"),
        ({"CHECK": 1}, "ended with status 1"),
        ({"SWAP": FIXTURES / "llama3/model.gguf"}, "off the CPU's"),
    ],
)
def test_nothing_is_timed_after_a_failed_check(compare, fault, message):
    done = compare(**fault)
    assert done.returncode == 1
    assert message in done.stderr
    assert "|" not in done.stdout
