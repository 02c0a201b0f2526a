"""Small model files that ask for much time or memory."""

import json
import os
import shutil
import struct

import pytest
from models import copy_llama, edit_json, write_zeros
from program import FIXTURES, host, refusal


@pytest.fixture
def model(tmp_path):
    return copy_llama(tmp_path)


def thin_layer(prefix, hidden=2):
    """The norms and the feed-forward of a layer of width 2."""
    shapes = {f"mlp.{name}_proj": [hidden, 2] for name in ("gate", "up")}
    shapes |= {f"{name}_layernorm": [2] for name in ("input", "post_attention")}
    shapes["mlp.down_proj"] = [2, hidden]
    return {f"{prefix}.{name}.weight": shape for name, shape in shapes.items()}


THIN = {"hidden_size": 2, "intermediate_size": 2, "num_attention_heads": 1, "head_dim": 2}
THIN |= {"max_position_embeddings": 64, "tie_word_embeddings": True}
ENDS = {"model.embed_tokens.weight": [300, 2], "model.norm.weight": [2]}


@pytest.mark.parametrize(
    ("layers", "hidden", "message"),
    [(1025, 2, "more than 1024 layers"), (2, 65537, "layer 0 has 65537 values for each token")],
)
def test_a_deep_or_wide_model(model, layers, hidden, message):
    shapes = dict(ENDS)
    for layer in (f"model.layers.{index}" for index in range(layers)):
        shapes |= thin_layer(layer, hidden)
        shapes |= {f"{layer}.self_attn.{name}_proj.weight": [2, 2] for name in "qkvo"}
    write_zeros(model, shapes)
    sizes = {"num_hidden_layers": layers, "intermediate_size": hidden}
    (model / "config.json").write_text(json.dumps(THIN | sizes | {"model_type": "llama"}))
    assert message in refusal("plan", "-model", model)


def test_a_recurrent_state_larger_than_the_weights(model):
    head = 2**14
    net = {"in_proj_qkv": [3 * head, 2], "in_proj_z": [head, 2], "out_proj": [2, head]}
    net |= {"in_proj_a": [1, 2], "in_proj_b": [1, 2], "conv1d": [3 * head, 4], "norm": [head]}
    net = {f"{name}.weight": shape for name, shape in net.items()} | {"dt_bias": [1], "A_log": [1]}
    shapes = {f"model.layers.0.linear_attn.{name}": shape for name, shape in net.items()}
    write_zeros(model, ENDS | thin_layer("model.layers.0") | shapes)
    config = THIN | {"model_type": "qwen3_5_text", "num_hidden_layers": 1, "head_dim": 8}
    for side in ("key", "value"):
        config |= {f"linear_num_{side}_heads": 1, f"linear_{side}_head_dim": head}
    (model / "config.json").write_text(json.dumps(config))
    assert "recurrent state of" in refusal("plan", "-model", model)


def test_a_context_and_a_window_cost_nothing_until_used(tmp_path):
    model = shutil.copytree(FIXTURES / "gemma3", tmp_path / "model")
    run = ["run", "-model", model, "-n", 4, "-temp", 0, "-raw", "hi"]
    expected = host(*run).out
    edit_json(model / "config.json", max_position_embeddings=2**30, sliding_window=2**30)
    assert host(*run).out == expected
    edit_json(model / "config.json", layer_types=["full_attention"] * 3000)
    assert "layer_types has more than 32768" in refusal(*run)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.json", "[" * 33, "more than 32 deep"),
        ("config.json", "[" + "0," * 2_000_000, "more than 2000000 values"),
        ("config.json", json.dumps({"k" * 257: 0}), "more than 256 bytes"),
        ("config.json", json.dumps({"k": [0, ""] * 125_001}), "more than 250000 settings"),
        ("tokenizer.json", "[" + "0," * 2_000_000, "more than 2000000 values"),
    ],
    ids=["depth", "values", "name", "settings", "tokenizer values"],
)
def test_json(model, name, text, message):
    (model / name).write_text(text)
    assert message in refusal("tokenize", "-model", model, "a")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_json_of_more_than_100_megabytes(model, name):
    (model / name).write_bytes(struct.pack("<Q", 10**8 + 1) + b"{")
    os.truncate(model / name, 10**8 + 9)
    assert "the limit is 100000000" in refusal("run", "-model", model, "a")


@pytest.mark.parametrize(
    ("counts", "rest", "message"),
    [
        ((2**18 + 1, 0), b"", "tensors; the limit is 262144"),
        ((0, 2**16 + 1), b"", "keys; the limit is 65536"),
        (
            (0, 2),
            struct.pack("<QcIIQB", 1, b"a", 9, 0, 1, 0)
            + struct.pack("<QcIIQ", 1, b"b", 9, 0, 2**24),
            "key b takes the lists past 16777216 items",
        ),
    ],
    ids=["tensors", "keys", "items"],
)
def test_a_ggufs_counts(tmp_path, counts, rest, message):
    path = tmp_path / "m.gguf"
    path.write_bytes(struct.pack("<4sIQQ", b"GGUF", 3, *counts) + rest)
    os.truncate(path, 2**25)
    assert message in refusal("inspect", path)


def replacing(pattern, content="b"):
    return {"normalizer": {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}}


MARKERS = {"single": [{"SpecialToken": {"id": "a"}}] * 9, "special_tokens": {"a": {"ids": [1] * 9}}}
PIECES = {"vocab": {"a": 0}, "unk_token": "a", "continuing_subword_prefix": "##"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (replacing("(?:a|a){1,40}[bc]|."), "256 steps for each byte"),
        (replacing("(?=.*[xy])|."), "256 steps for each byte"),
        (replacing("(?=.*+)a[xy]"), "256 steps for each byte"),
        (replacing(r"(a*)\1b"), "back reference"),
        (replacing("(*NO_JIT)a"), "not supported, from (*NO_JIT"),
        (replacing("", "b" * 100_000), "16 times as long"),
        ({"added_tokens": [{"id": 4_000_000, "content": "x"}]}, "in a file of this size"),
        ({"added_tokens": [{"id": 1e30, "content": "x"}]}, "id cannot be 1e+30"),
        ({"model": {"vocab": {"a": 4_000_000}}}, "for a file of this size"),
        ({"post_processor": MARKERS | {"type": "TemplateProcessing"}}, "more than 64 tokens"),
        (
            {"model": PIECES | {"max_input_chars_per_word": 10**6}, "pre_tokenizer": None},
            "max_input_chars_per_word",
        ),
    ],
)
def test_a_tokenizer(model, changes, message):
    edit_json(model / "tokenizer.json", **changes)
    assert message in refusal("tokenize", "-model", model, stdin="a" * 20_000)
