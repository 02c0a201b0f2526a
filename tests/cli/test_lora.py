"""-lora, against PEFT's logits for adapters that PEFT and llama.cpp's converter wrote."""

import json
import shutil

import numpy as np
import pytest
from models import edit_json
from program import FIXTURES, LLAMA, host, refusal

ADAPTERS = FIXTURES.with_name("adapters")
BASES = {
    folder.name: FIXTURES
    / json.loads((folder / "adapter_config.json").read_text())["base_model_name_or_path"]
    for folder in ADAPTERS.iterdir()
}
FORMS = sorted([*BASES, *(f"{file.parent.name}/{file.name}" for file in ADAPTERS.glob("*/*.gguf"))])
WEIGHTS = "adapter_model.safetensors"


@pytest.fixture
def logits(tmp_path):
    def of(model, *flags):
        ids = ((model if model.is_dir() else model.parent) / "ids.txt").read_text().strip()
        host("logits", "-model", model, "-ids", ids, "-o", tmp_path / "out.npy", *flags)
        return np.load(tmp_path / "out.npy")[-16:]

    return of


@pytest.fixture
def adapter(tmp_path):
    return shutil.copytree(ADAPTERS / "llama", tmp_path / "adapter")


def distance(found, expected):
    return np.abs(found - expected).max() / expected.std()


def peft_logits(name):
    return np.load(ADAPTERS / name / "logits.npy")


def refused(adapter, model=LLAMA):
    return refusal("run", "-model", model, "-lora", adapter, "hi")


def overwrite(file, tensor, value):
    data = bytearray(file.read_bytes())
    size = int.from_bytes(data[:8], "little")
    (entry,) = [found for key, found in json.loads(data[8 : 8 + size]).items() if tensor in key]
    start = 8 + size + entry["data_offsets"][0]
    data[start : start + 4] = np.float32(value).tobytes()
    file.write_bytes(data)


@pytest.mark.parametrize("container", ["", "model.gguf"])
@pytest.mark.parametrize("form", FORMS)
def test_matches_peft_on_a_base_in_either_container(logits, form, container):
    name = form.partition("/")[0]
    found = logits(BASES[name] / container, "-f32", "-lora", ADAPTERS / form)
    assert distance(found, peft_logits(name)) < 1e-3


@pytest.mark.parametrize("name", ["llama", "llama-ends", "gpt2"])
def test_adds_to_a_quantized_base_and_leaves_it_as_it_is(logits, name):
    bare = logits(BASES[name], "-q8")
    adapted = logits(BASES[name], "-q8", "-lora", ADAPTERS / name)
    assert distance(adapted, peft_logits(name)) < distance(bare, peft_logits(name)) / 4
    assert np.array_equal(logits(BASES[name], "-q8", "-lora", f"{ADAPTERS / name}:0"), bare)


def test_scales_multiply_and_adapters_add_up(logits, adapter):
    edit_json(adapter / "adapter_config.json", lora_alpha=24)
    assert distance(logits(LLAMA, "-f32", "-lora", f"{adapter}:0.25"), peft_logits("llama")) < 1e-3
    parts = ["-lora", f"{ADAPTERS}/llama:1.5", "-lora", f"{ADAPTERS}/llama/adapter.gguf:-0.5"]
    assert distance(logits(LLAMA, "-f32", *parts), peft_logits("llama")) < 1e-3


def test_a_path_may_have_a_colon(logits, adapter):
    named = adapter.rename(adapter.with_name("run:2"))
    assert distance(logits(LLAMA, "-f32", "-lora", named), peft_logits("llama")) < 1e-3
    assert "takes a number" in refusal("run", "-lora", f"{named}:much", "hi", status=2)


def test_changes_a_reply_with_and_without_a_draft_model():
    words = ["run", "-model", LLAMA, "-n", 40, "-temp", 0, "hi"]
    adapted = host(*words, "-lora", ADAPTERS / "llama").out
    assert adapted != host(*words).out
    assert adapted == host(*words, "-lora", ADAPTERS / "llama", "-draft", FIXTURES / "qwen2").out


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("peft_type", "IA3"),
        ("use_dora", True),
        ("use_something_new", True),
        ("modules_to_save", ["lm_head"]),
        ("bias", "all"),
        ("lora_bias", True),
        ("init_lora_weights", "pissa_niter_4"),
        ("layer_replication", [[0, 2], [1, 2]]),
        ("alora_invocation_tokens", [1, 2]),
        ("trainable_token_indices", {"embed_tokens": [3]}),
        ("target_parameters", ["mlp.experts.down_proj"]),
        ("arrow_config", {"top_k": 3}),
        ("lora_alpha", "16"),
    ],
)
def test_refuses_what_is_not_plain_lora_by_name(adapter, key, value):
    edit_json(adapter / "adapter_config.json", **{key: value})
    message = refused(adapter)
    assert str(adapter / "adapter_config.json") in message
    assert key in message


@pytest.mark.parametrize(
    ("form", "base", "reason"),
    [
        ("llama", "wide", "it is for another model"),
        ("llama/adapter.gguf", "wide/model.gguf", "it is for another model"),
        ("llama/adapter.gguf", "qwen2", "it is for a llama model"),
        ("phi3", "llama", "has no matrix model.layers.0.mlp.gate_up_proj"),
    ],
)
def test_refuses_an_adapter_for_another_base(form, base, reason):
    message = refused(ADAPTERS / form, FIXTURES / base)
    assert message.startswith(f"tensai-host: {ADAPTERS / form}: ")
    assert reason in message


def test_refuses_embeddings_that_were_trained_whole(tmp_path):
    adapter = shutil.copytree(ADAPTERS / "llama-ends", tmp_path / "adapter")
    overwrite(adapter / WEIGHTS, "embed_tokens.base_layer", 1)
    assert "replaces row 0 of model.embed_tokens" in refused(adapter)


def test_a_damaged_adapter_is_named(adapter):
    for name in (WEIGHTS, "adapter_config.json", "adapter.gguf"):
        file = adapter / name
        whole = file.read_bytes()
        for size in (0, 20, len(whole) - 50):
            file.write_bytes(whole[:size])
            assert str(file) in refused(file if name == "adapter.gguf" else adapter)
        file.write_bytes(whole)
    overwrite(adapter / WEIGHTS, "layers.1.mlp.up_proj.lora_B", np.nan)
    assert f"{adapter}: model.layers.1.mlp.up_proj holds a value" in refused(adapter)
    edit_json(adapter / "adapter_config.json", r=8)
    assert "has the rank 4, and adapter_config.json says 8" in refused(adapter)
    (adapter / WEIGHTS).rename(adapter / "adapter_model.bin")
    assert f"{adapter / WEIGHTS} is missing" in refused(adapter)


def test_tells_a_model_from_an_adapter(tmp_path):
    assert "has no adapter_config.json" in refused(LLAMA)
    assert "no LoRA adapter" in refused(LLAMA / "model.gguf")
    assert f"{tmp_path / 'none'} does not exist" in refused(tmp_path / "none")
