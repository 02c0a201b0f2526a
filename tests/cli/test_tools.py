"""The commands that generate no text."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from models import copy_llama, edit_json
from program import FAMILIES, FIXTURES, LLAMA, TURN_END, TURN_START, chatml, host, refusal, request

VOCABULARY = json.loads((LLAMA / "tokenizer.json").read_text())["model"]["vocab"]
# The llama fixture has 2 layers, 64 wide, with 2 KV heads of 16 and a feed-forward of 96.
# A head's key and value are 16-bit, with an f32 scale each.
KV_BYTES_PER_TOKEN = 2 * 2 * 2 * (16 * 2 + 4)
KV_WEIGHTS = 2 * 32 * 64
LAYER_WEIGHTS = KV_WEIGHTS + 2 * 64 * 64 + 3 * 96 * 64


@pytest.mark.parametrize("model", [LLAMA, LLAMA / "model.gguf"])
def test_tokenize(model, tmp_path):
    expected = [VOCABULARY[piece] for piece in ["Z", "Ġ", "7", "č", "Ċ"]]
    path = tmp_path / "a téxt"
    path.write_bytes("\ufeffZ 7\r\n".encode())
    assert host("tokenize", "-model", model, "Z", "7\r\n").json == expected
    assert host("tokenize", "-model", model, "-file", path).json == expected
    assert host("tokenize", "-model", model, stdin="Z 7\r\n").json == expected
    assert host("tokenize", "-model", model, "").json == []


def test_tokenize_names_a_file_it_cannot_read(tmp_path):
    for path in tmp_path, tmp_path / "absent":
        assert f"cannot read {path}" in refusal("tokenize", "-model", LLAMA, "-file", path)


def test_tokenize_and_template_need_no_weights(tmp_path):
    model = copy_llama(tmp_path)
    (model / "model.safetensors").unlink()
    assert host("tokenize", "-model", model, "Z").json == [VOCABULARY["Z"]]
    assert host("template", "-model", model, stdin=request("a")).out == chatml("a")


@pytest.mark.parametrize("model", [LLAMA, LLAMA / "model.gguf"])
def test_template(model):
    turns = ["a<|im_end|>", "<|im_start|>b", "c"]
    assert host("template", "-model", model, stdin="\ufeff" + request(*turns)).out == chatml(*turns)
    ids = host("template", "-model", model, "-ids", stdin=request(*turns)).json
    assert [i for i in ids if i >= TURN_START] == [TURN_START, TURN_END] * 3 + [TURN_START]


def test_a_template_file_needs_no_model(tmp_path):
    path = tmp_path / "t.jinja"
    path.write_bytes("\ufeff{{ bos_token }}\r\n{{ messages[0].content }}\r\n".encode())
    body = request("a", chat_template_kwargs={"bos_token": "<s>"})
    assert host("template", "-chat-template", path, stdin=body).out == "<s>\na"
    with_model = host("template", "-chat-template", path, "-model", LLAMA, stdin=request("a"))
    assert with_model.out == "<|endoftext|>\na"


def test_a_request_with_tools_gets_the_template_for_tools(tmp_path):
    model = copy_llama(tmp_path)
    source = ":{{ messages[0].content }}"
    templates = [{"name": name, "template": name + source} for name in ("default", "tool_use")]
    edit_json(model / "tokenizer_config.json", chat_template=templates)
    tools = [{"type": "function", "function": {"name": "f"}}]
    assert host("template", "-model", model, stdin=request("a")).out == "default:a"
    assert host("template", "-model", model, stdin=request("a", tools=tools)).out == "tool_use:a"


@pytest.mark.parametrize(
    ("body", "field"), [("", "request body"), ("{", "request body"), ('{"messages":1}', "messages")]
)
def test_a_bad_request(body, field):
    assert field in refusal("template", "-model", LLAMA, stdin=body)


@pytest.mark.parametrize("family", FAMILIES)
def test_logits_match_transformers(family, tmp_path):
    model, path = FIXTURES / family, tmp_path / "logits.npy"
    ids = (model / "ids.txt").read_text()
    outcome = host("logits", "-model", model, "-f32", "-chunk", 33, "-ids", ids, "-o", path)
    assert (outcome.out, outcome.err) == ("", "")
    found, expected = np.load(path), np.load(model / "logits.npy")
    assert (found.dtype, found.shape) == (np.float32, expected.shape)
    assert np.abs(found - expected).max() < 1e-3 * expected.std()


def test_logits_keep_the_stored_weights_unless_told(tmp_path):
    def logits(*flags):
        host("logits", "-model", LLAMA, "-ids", "1,2,3", "-o", tmp_path / "l.npy", *flags)
        return (tmp_path / "l.npy").read_bytes()

    assert logits() == logits("-native") != logits("-q8")


def test_logits_that_cannot_be_written(tmp_path):
    for path in tmp_path / "absent/l.npy", "/dev/full":
        assert f"cannot write {path}" in refusal("logits", "-model", LLAMA, "-ids", 1, "-o", path)


def test_bench_json():
    (row,) = host(
        "bench", "-model", LLAMA, "-json", "-native", "-p", 9, "-n", 3, "-threads", 1
    ).json
    for half in "prefill", "decode":
        lowest, highest = row[f"{half}_range"]
        assert 0 < lowest <= row[half] <= highest
    assert row["backend"] == host("plan", "-model", LLAMA, "-json", "-native").json["backend"]
    assert row["threads"] == 1
    # Of the last layer, a token whose logits are not wanted needs only its keys and values, and
    # at most its queries.
    least = 2 * (LAYER_WEIGHTS + KV_WEIGHTS)
    assert least <= row["ops_per_token"] <= least + 2 * 64 * 64
    matrix_bytes = 2 * (2 * LAYER_WEIGHTS + 300 * 64)
    assert matrix_bytes <= row["weight_bytes"] < matrix_bytes + 2 * 300 * 64


@pytest.mark.parametrize(("flag", "skipped"), [("-p", "prefill"), ("-n", "decode")])
def test_bench_skips_a_half_and_needs_no_tokenizer(tmp_path, flag, skipped):
    model = copy_llama(tmp_path)
    (model / "tokenizer.json").unlink()
    (row,) = host("bench", "-model", model, "-json", "-r", 1, flag, 0).json
    assert [half for half in ("prefill", "decode") if row[half] is None] == [skipped]


def test_bench_sequences_have_pages_of_their_own():
    flags = ["bench", "-model", LLAMA, "-p", 0, "-n", 64, "-depth", 128, "-parallel", 4, "-r", 2]
    needed = 4 * 192 * KV_BYTES_PER_TOKEN
    table = host(*flags, "-kv-memory", needed).out
    assert re.fullmatch(r"backend .*\ncpu-\S+ +\d+ +- +[\d.]+ \([\d.]+-[\d.]+\)\n", table)
    assert "-kv-memory" in refusal(*flags, "-kv-memory", needed - 1)


def test_plan():
    flags = ["plan", "-model", LLAMA, "-backend", "cpu-generic", "-ctx", 99, "-q8"]
    plan = host(*flags, "-json").json
    layers = plan.pop("layers")
    plan = {key: value for key, value in plan.items() if not key.endswith("devices")}
    assert [layer["layer"] for layer in layers] == [0, 1, 2]
    assert all(layer["backends"] == ["cpu-generic"] and layer["reason"] for layer in layers)
    assert plan == {
        "model": str(LLAMA),
        "architecture": "llama",
        "family": "llama",
        "width": "q8",
        "width_reason": "int8, as asked",
        "context": 99,
        "backend": "cpu-generic",
        "batch_invariant": True,
        "weight_bytes": sum(layer["weight_bytes"] for layer in layers),
        "mapped_bytes": 300 * 64 * 2,
        "state_bytes_per_token": KV_BYTES_PER_TOKEN,
        "bounded_state_bytes": 0,
    }
    assert "layers 0-2: cpu-generic (first in order)" in host(*flags).out


def test_plan_of_a_window():
    # A window of 24 tokens may straddle two pages of 64. It has 2 layers of 2 KV heads of 24.
    plan = host("plan", "-model", FIXTURES / "mistral", "-json").json
    assert plan["state_bytes_per_token"] == 0
    unpadded = 128 * 2 * 2 * 48 * 2
    assert unpadded <= plan["bounded_state_bytes"] < 1.5 * unpadded


def test_plugins():
    plugins = {plugin["name"]: plugin for plugin in host("plugins", "-json").json}
    assert plugins["cpu-generic"]["kind"] == "backend"
    assert Path(plugins["llama"].pop("path")).is_file()
    assert plugins["llama"] == {
        "name": "llama",
        "kind": "family",
        "abi": re.search(r"ABI ([\d.]+)", host("version").out)[1],
        "usable": True,
        "reason": "",
        "architectures": ["llama", "mistral", "mixtral"],
    }
    assert [line.split()[0] for line in host("plugins").out.splitlines()[1:]] == list(plugins)


def test_plugins_shows_what_fails_only_on_loading(tmp_path):
    (gpt2,) = [
        plugin["path"] for plugin in host("plugins", "-json").json if plugin["name"] == "gpt2"
    ]
    broken = Path(shutil.copy(gpt2, tmp_path))
    broken.write_bytes(broken.read_bytes().replace(b"libstdc++.so", b"libabsent.so"))
    (tmp_path / "junk.so").write_text("junk")
    listed = {entry["path"]: entry for entry in host("plugins", "-json", "-plugins", tmp_path).json}
    assert not listed[str(tmp_path / "junk.so")]["usable"]
    assert not listed[str(broken)]["usable"]
    assert "libabsent" in listed[str(broken)]["reason"]
    assert re.search("skipped: .*libabsent", host("plugins", "-plugins", tmp_path).out)
