"""From Hugging Face folders. Each fixture's model.gguf was written by llama.cpp's converter."""

import json
import shutil

import numpy as np
import pytest
from gguf_file import F32, GgufFile
from models import copy_llama, edit_json
from program import FIXTURES, host, refusal

FAMILIES = sorted(path.parent.name for path in FIXTURES.glob("*/model.gguf"))
TOKENIZERS = FIXTURES.parents[1] / "tokenizer/data"
MXFP4 = 39
# The converter guesses the first ones from the folder's name. The others make no difference.
OTHER_KEYS = ("name", "basename", "finetune", "size_label", "file_type", "add_sep_token")


# The converter may join these. They are written apart, as older readers need them.
FUSED = {
    "ffn_gate_up_exps": ("ffn_gate_exps", "ffn_up_exps"),
    "attn_qkv_gate": ("attn_qkv", "attn_gate"),
    "ssm_beta_alpha": ("ssm_beta", "ssm_alpha"),
}


def expected_tensors(converted: GgufFile, ours: GgufFile, layers: int) -> dict:
    """Without the layers that draft tokens."""
    tensors = {}
    for name, tensor in converted.tensors.items():
        if name.startswith(f"blk.{layers}."):
            continue
        if (module := name.split(".")[-2]) in FUSED:
            names = [name.replace(module, part) for part in FUSED[module]]
            halves = np.split(tensor.values(), [ours.tensors[names[0]].shape[-2]], -2)
            tensors |= dict(zip(names, halves, strict=True))
        else:
            tensors[name] = tensor if tensor.type == MXFP4 else tensor.values()
    return tensors


@pytest.mark.parametrize("family", FAMILIES)
def test_tensors_and_settings_equal_the_converters(family, tmp_path):
    model = shutil.copytree(FIXTURES / family, tmp_path / "model")
    if family == "gemma3":
        # The converter drops this fixture's attention scale in silence.
        assert "attention scale" in refusal("quantize", model, tmp_path / "m.gguf", "F32")
        edit_json(model / "config.json", query_pre_attn_scalar=24)
    host("quantize", model, tmp_path / "m.gguf", "F32")
    ours, theirs = GgufFile(tmp_path / "m.gguf"), GgufFile(FIXTURES / family / "model.gguf")
    architecture = theirs.settings["general.architecture"][1]
    settings = dict(theirs.settings)
    if settings.pop(f"{architecture}.nextn_predict_layers", None):
        kind, count = settings[f"{architecture}.block_count"]
        settings[f"{architecture}.block_count"] = (kind, count - 1)
        settings[f"{architecture}.attention.recurrent_layers"][1].pop()
    if settings["tokenizer.ggml.model"][1] == "bert":
        del settings["tokenizer.ggml.pre"]
    if family == "granite4":
        # The converter describes Mamba layers that the model does not have.
        settings = {k: v for k, v in settings.items() if ".ssm." not in k and "finetuned" not in k}
        settings["granite.attention.head_count_kv"] = (4, 2)
    if "cls.weight" not in theirs.tensors:
        settings.pop(f"{architecture}.classifier.activation", None)
    differences = {
        key: (ours.settings.get(key), value)
        for key, value in settings.items()
        if key.split(".")[-1] not in OTHER_KEYS and value[1] != "none"
        if ours.settings.get(key) != value
    }
    assert differences == {}

    expected = expected_tensors(theirs, ours, settings[f"{architecture}.block_count"][1])
    if family == "gemma4":
        # The last two layers share earlier keys and values, and nothing reads their own.
        unread = tuple(f"blk.{layer}.attn_{part}" for layer in (4, 5) for part in "kv")
        expected = {name: each for name, each in expected.items() if not name.startswith(unread)}
    # The converter drops BERT's pooler, without which a cross-encoder's scores are wrong.
    assert set(ours.tensors) - {"cls.weight", "cls.bias"} <= set(expected) <= set(ours.tensors)
    for name, wanted in expected.items():
        found = ours.tensors[name]
        assert found.shape == wanted.shape, name
        if found.type == F32:
            computed = name.endswith(("ssm_a", "rope_freqs.weight"))
            np.testing.assert_allclose(found.values(), wanted, 1e-6 * computed, err_msg=name)
        else:
            size = np.prod(found.shape) // 32 * 17
            assert (found.type, found.data[:size]) == (MXFP4, wanted.data[:size]), name


@pytest.mark.parametrize(
    ("name", "pre"),
    [
        *[("gpt2", "gpt-2"), ("olmo", "olmo"), ("smollm", "smollm"), ("qwen2", "qwen2")],
        *[("qwen35", "qwen35"), ("llama3", "llama-bpe"), ("k2", "k2-horizon")],
        *[("gpt4o", "gpt-4o"), ("tekken", "tekken"), ("llama2", "default")],
        *[("mistral", "default"), ("gemma4", "default"), ("bert", None), ("bert_cased", None)],
        ("t5", "default"),
    ],
)
def test_tokenizers_survive(name, pre, tmp_path):
    model = with_tokenizer(tmp_path, name)
    host("quantize", model, tmp_path / "m.gguf", "F16")
    assert GgufFile(tmp_path / "m.gguf").settings.get("tokenizer.ggml.pre", (0, None))[1] == pre
    text = "The riverside's   RAIN fell, café 12345 日本\n\n  and I'LL sing."
    ids = [host("tokenize", "-model", each, text).json for each in (model, tmp_path / "m.gguf")]
    assert ids[0] == ids[1]


def with_tokenizer(folder, name):
    """The llama fixture, with enough rows for one of the tokenizer tests' vocabularies."""
    model = copy_llama(folder)
    shutil.copy(TOKENIZERS / f"{name}.json", model / "tokenizer.json")
    (model / "tokenizer_config.json").unlink()
    (model / "generation_config.json").unlink()
    edit_json(model / "config.json", tie_word_embeddings=True, eos_token_id=2, bos_token_id=1)
    whole = (model / "model.safetensors").read_bytes()
    end = 8 + int.from_bytes(whole[:8], "little")
    entries, data = json.loads(whole[8:end]), whole[end:]
    entries.pop("lm_head.weight", None)
    table = entries["model.embed_tokens.weight"]
    size = 2048 * table["shape"][1] * 4
    table |= {"dtype": "F32", "data_offsets": [len(data), len(data) + size]}
    table["shape"][0] = 2048
    header = json.dumps(entries).encode()
    contents = len(header).to_bytes(8, "little") + header + data + bytes(size)
    (model / "model.safetensors").write_bytes(contents)
    return model


def test_a_tokenizer_that_a_gguf_cannot_state_is_refused(tmp_path):
    model = with_tokenizer(tmp_path, "options")
    assert "pre-tokenizer" in refusal("quantize", model, tmp_path / "m.gguf", "F16")


def test_a_setting_that_a_gguf_cannot_state_is_refused(tmp_path):
    model = copy_llama(tmp_path)
    edit_json(model / "config.json", hidden_act="gelu")
    assert "has no setting for" in refusal("quantize", model, tmp_path / "m.gguf", "F16")
    assert list(tmp_path.iterdir()) == [model]


def test_unused_tensors_are_told(tmp_path):
    assert "left out" in host("quantize", FIXTURES / "qwen3_5", tmp_path / "m.gguf", "F16").out


def test_sampling_settings_and_end_tokens_carry_over(tmp_path):
    model = copy_llama(tmp_path)
    stored = {"temperature": 0.6, "top_k": 7, "top_p": 0.9, "min_p": 0.05}
    edit_json(model / "generation_config.json", repetition_penalty=1.1, **stored)
    edit_json(model / "generation_config.json", eos_token_id=[299, 297])
    host("quantize", model, tmp_path / "m.gguf", "Q8_0")
    report = host("inspect", "-json", tmp_path / "m.gguf").json
    assert report["sampling"] == {"temp": 0.6, "topk": 7, "topp": 0.9, "minp": 0.05, "repeat": 1.1}
    ends = {report["metadata"][f"tokenizer.ggml.{name}_token_id"] for name in ("eos", "eot")}
    assert ends == {297, 299}
