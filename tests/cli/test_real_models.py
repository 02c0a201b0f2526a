"""The first run downloads 0.8 GB into the user's model cache."""

import json
from pathlib import Path

import pytest
from program import host

CASES = json.loads(Path(__file__).with_name("real_replies.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=[case["model"] for case in CASES])
def test_f32_matches_transformers(case):
    result = host("run", "-model", case["model"], "-f32", "-json", *case["arguments"]).json
    assert {key: result[key] for key in case["expected"]} == case["expected"]


@pytest.mark.parametrize("flags", [[], ["-q4"]])
def test_the_capital_of_france(flags):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert "Paris" in host("run", "-model", model, *flags, "What is the capital of France?").out
