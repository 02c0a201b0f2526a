"""The first run downloads 1.3 GB into the user's model cache."""

import json
from pathlib import Path

import pytest
from PIL import Image, ImageDraw
from program import host

ROOT = Path(__file__).parents[2]
CASES = json.loads(Path(__file__).with_name("real_replies.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=[case["model"] for case in CASES])
def test_f32_matches_transformers(case):
    result = host("run", "-model", case["model"], "-f32", "-json", *case["arguments"]).json
    assert {key: result[key] for key in case["expected"]} == case["expected"]


def test_gpt2_loses_little_to_its_default_precision():
    """Its final norm multiplies a few channels by far more than the others."""
    model = "openai-community/gpt2"
    assert host("plan", "-json", "-model", model).json["width"] == "q8"
    flags = ["-q8", "-base", model, "-ctx", 256, "-chunks", 3, "-json"]
    result = host("perplexity", "-model", model, "-file", ROOT / "README.md", *flags).json
    assert result["kl"] < 0.015


@pytest.mark.parametrize("flags", [[], ["-q4"]])
def test_the_capital_of_france(flags):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert "Paris" in host("run", "-model", model, *flags, "What is the capital of France?").out


def test_a_drawing_is_described(tmp_path):
    picture = Image.new("RGB", (640, 160), "white")
    ImageDraw.Draw(picture).ellipse((260, 20, 380, 140), "red")
    picture.save(tmp_path / "drawing.jpg")
    flags = ["-model", "HuggingFaceTB/SmolVLM-256M-Instruct", "-image", tmp_path / "drawing.jpg"]
    reply = host("run", *flags, "-temp", 0, "-n", 40, "Describe this picture briefly.").out
    assert "red" in reply.lower()
    assert "circle" in reply.lower()
