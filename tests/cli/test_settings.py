"""A setting that changes the numbers is obeyed or refused. Any other refuses nothing."""

import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
from gguf_file import GgufFile, edit_gguf
from models import copy_fixture, copy_llama, edit_json
from program import END_OF_TEXT, FIXTURES, LLAMA, host, refusal

FAMILIES = sorted(path.parent.name for path in FIXTURES.glob("*/config.json"))
CONVERTED = sorted(path.parent.name for path in FIXTURES.glob("*/model.gguf"))
YARN = json.loads((FIXTURES / "qwen2-yarn/config.json").read_text())["rope_parameters"]
YARN_MAGNITUDE = 1 + 0.1 * math.log(YARN["factor"])


def loading(model):
    """Words that load a fixture of any kind."""
    if "bert" in str(model):
        return ["embed", "-pooling", "cls", "-model", model, "a"]
    return ["run", "-raw", "-n", 1, "-model", model, "a"]


@pytest.fixture
def logits(tmp_path):
    def compute(model, family):
        ids, output = (FIXTURES / family / "ids.txt").read_text(), tmp_path / "logits.npy"
        host("logits", "-f32", "-model", model, "-ids", ids, "-o", output)
        return np.load(output)

    return compute


def agrees(found, expected):
    return np.abs(found - expected).max() < 1e-3 * expected.std()


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_accounts_for_the_keys_of_a_config(family, tmp_path):
    model = copy_fixture(family, tmp_path / family)
    assert "unknown setting" not in host(*loading(model)).err
    edit_json(model / "config.json", key_multiplier=0.25)
    assert "key_multiplier is not supported" in refusal(*loading(model))


@pytest.mark.parametrize("family", CONVERTED)
def test_every_family_accounts_for_the_keys_of_a_gguf(family, tmp_path):
    model = FIXTURES / family / "model.gguf"
    assert "unknown setting" not in host(*loading(model)).err
    key = GgufFile(model).settings["general.architecture"][1] + ".time_mix_scale"
    (tmp_path / family).mkdir()
    assert key in refusal(*loading(edit_gguf(model, tmp_path / family, {key: 0.22})))


@pytest.mark.parametrize(
    "changes",
    [
        {"is_causal": False},
        {"use_bidirectional_attention": True},
        {"attn_logit_softcapping": 50.0},
        {"clip_qkv": 8.0},
        {"use_qk_norm": True},
        {"scale_emb": 12},
        {"rope_interleaved": True},
        {"rope_parameters": {"rope_theta": 2000.0, "factor": 4.0}},
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "llama_4_scaling_beta": 0.1}},
    ],
)
def test_a_setting_that_is_not_obeyed_is_refused(changes, tmp_path):
    model = copy_llama(tmp_path)
    edit_json(model / "config.json", **changes)
    assert next(iter(changes)) in refusal(*loading(model))


def test_a_gguf_that_attends_both_ways_is_refused(tmp_path):
    model = edit_gguf(LLAMA / "model.gguf", tmp_path, {"llama.attention.causal": False})
    assert "both ways" in refusal(*loading(model))


def test_harmless_keys_change_nothing(logits, tmp_path):
    model = copy_llama(tmp_path)
    of_tools = {"_name_or_path": "a/b", "unsloth_fixed": True, "transformers.js_config": {"a": 1}}
    of_training = {"attn_pdrop": 0.1, "router_aux_loss_coef": 0.01, "initializer_range": math.nan}
    switched_off = {"is_causal": True, "attn_logit_softcapping": None, "clip_qkv": 0}
    edit_json(model / "config.json", **of_tools, **of_training, **switched_off)
    edit_json(model / "generation_config.json", length_penalty=math.inf)
    assert "setting" not in host(*loading(model)).err
    edit_json(model / "config.json", trained_by="a team", use_qk_norm=False)
    assert "without the unknown settings trained_by, use_qk_norm" in host(*loading(model)).err
    assert np.array_equal(logits(model, "llama"), logits(LLAMA, "llama"))


def test_yarns_attn_factor_multiplies_the_usual_magnitude(logits, tmp_path):
    def with_yarn(**keys):
        edit_json(model / "config.json", rope_parameters=YARN | keys)
        return logits(model, "qwen2-yarn")

    model = copy_fixture("qwen2-yarn", tmp_path)
    usual, cancelled = with_yarn(), with_yarn(attention_factor=1.0)
    assert not agrees(usual, cancelled)
    assert agrees(with_yarn(attn_factor=0.5), with_yarn(attention_factor=0.5 * YARN_MAGNITUDE))
    assert agrees(with_yarn(attn_factor=1 / YARN_MAGNITUDE), cancelled)
    host("quantize", model, tmp_path / "ours.gguf", "F32")
    assert agrees(logits(tmp_path / "ours.gguf", "qwen2-yarn"), cancelled)
    for key in "qwen2.rope.scaling.yarn_attn_factor", "qwen2.rope.scaling.attn_factor":
        converted = edit_gguf(model / "model.gguf", tmp_path, {key: 1 / YARN_MAGNITUDE})
        assert agrees(logits(converted, "qwen2-yarn"), cancelled)


@pytest.mark.parametrize("key", ["llama.rope.scaling.factor", "llama.rope.scale_linear"])
def test_a_ggufs_factor_without_a_type_is_linear(logits, tmp_path, key):
    folder = FIXTURES / "llama-linear"
    changes = {"llama.rope.scaling.type": None, "llama.rope.scaling.factor": None} | {key: 4.0}
    model = edit_gguf(folder / "model.gguf", tmp_path, changes)
    assert agrees(logits(model, "llama-linear"), np.load(folder / "logits.npy"))


def test_a_mistral_keeps_its_window_when_it_is_converted(logits, tmp_path):
    host("quantize", FIXTURES / "mistral", tmp_path / "m.gguf", "F32")
    assert agrees(logits(tmp_path / "m.gguf", "mistral"), np.load(FIXTURES / "mistral/logits.npy"))


def test_a_window_that_a_gguf_cannot_state_is_not_converted(tmp_path):
    model = copy_fixture("qwen2-yarn", tmp_path)
    types = ["full_attention", "sliding_attention"]
    edit_json(model / "config.json", use_sliding_window=True, sliding_window=8, layer_types=types)
    assert "window in layer 1" in refusal("quantize", model, tmp_path / "m.gguf", "F16")


def ids_of(model, text):
    return host("tokenize", "-model", model, "--", text).json


def test_a_missing_pre_tokenizer_is_recognized_or_refused(tmp_path):
    missing = {"tokenizer.ggml.pre": None}
    unclear = edit_gguf(LLAMA / "model.gguf", tmp_path, missing)
    assert "tokenizer.ggml.pre is missing" in refusal("tokenize", "-model", unclear, "a")

    data = os.environ.get("TENSAI_TEST_DATA") or pytest.skip("TENSAI_TEST_DATA is not set")
    gpt2, text = Path(data, "vocab/ggml-vocab-gpt-2.gguf"), "It's 12345 km.\n\n  DON'T"
    assert ids_of(edit_gguf(gpt2, tmp_path, missing), text) == ids_of(gpt2, text)


def test_gemma_4_gets_its_bos_though_its_files_do_not_ask(tmp_path):
    def prompt_tokens(model):
        return host("run", "-raw", "-json", "-n", 1, "-model", model, "a").json["prompt_tokens"]

    folder = copy_fixture("gemma4", tmp_path)
    assert prompt_tokens(folder) == 1
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace("<|im_start|>", "<|turn>"))
    assert prompt_tokens(folder) == 2
    changes = {"tokenizer.ggml.model": "gemma4", "tokenizer.ggml.add_bos_token": False}
    changes |= {"tokenizer.ggml.bos_token_id": END_OF_TEXT}
    assert prompt_tokens(edit_gguf(folder / "model.gguf", tmp_path, changes)) == 2
