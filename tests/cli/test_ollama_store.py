"""A store that Ollama made, from the fixtures for which transformers gave the logits."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from gguf_file import edit_gguf
from program import END_OF_TEXT, FIXTURES, TURN_END, VISION, host, refusal, request
from stores import LIBRARY, OLLAMA, blob, isolate

TEMPLATES = Path(os.environ.get("TENSAI_TEST_DATA", "absent")) / "templates"
FAMILIES = [path.name for path in (OLLAMA / LIBRARY).iterdir() if (FIXTURES / path.name).exists()]


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    return shutil.copytree(OLLAMA, tmp_path / "ollama")


def logits(model, family, folder):
    ids = (FIXTURES / family / "ids.txt").read_text()
    host("logits", "-model", model, "-f32", "-ids", ids, "-o", folder / "logits.npy")
    return np.load(folder / "logits.npy")


@pytest.mark.parametrize("family", sorted(FAMILIES))
def test_its_dialects_give_the_logits_of_transformers(family, tmp_path):
    expected = np.load(
        max((FIXTURES / family).glob("logits*.npy"), key=lambda path: len(path.name))
    )
    found = logits(family, family, tmp_path)
    np.testing.assert_allclose(found, expected, atol=0.002 * np.abs(expected).max())


def test_quantize_writes_the_translation(tmp_path):
    family, output = "gpt-oss-mxfp4", tmp_path / "out.gguf"
    host("quantize", family, output, "F32", "-allow-requantize")
    assert b"gptoss" not in output.read_bytes()
    assert np.allclose(
        logits(output, family, tmp_path), logits(family, family, tmp_path), atol=1e-3
    )


@pytest.mark.parametrize("command", ["run", "chat"])
def test_its_system_prompt_and_parameters_are_defaults(command):
    def start(*flags):
        return host(command, "-model", "pirate:v1", "-v", *flags, stdin="Ahoy\n")

    stored = start()
    assert "system\nAnswer as a pirate would." in stored.err
    assert "-temp 0.25 -topp 0.9 -topk 7" in stored.err
    assert stored.out == start("-seed", 5).out != start("-seed", 6).out
    assert "512 tokens" in stored.err
    overridden = start("-system", "Be brief.", "-temp", 1, "-ctx", 300, "-n", 2).err
    assert "pirate would" not in overridden
    assert "-temp 1 -topp 0.9 -topk 7" in overridden
    assert "300 tokens" in overridden


def set_parameters(store, **parameters):
    body = json.dumps(parameters).encode()
    digest = hashlib.sha256(body).hexdigest()
    (store / f"blobs/sha256-{digest}").write_bytes(body)
    path = store / LIBRARY / "pirate/v1"
    manifest = json.loads(path.read_text())
    (layer,) = (layer for layer in manifest["layers"] if layer["mediaType"].endswith("params"))
    layer |= {"digest": f"sha256:{digest}", "size": len(body)}
    path.write_text(json.dumps(manifest))


def test_its_parameters_end_a_reply(store):
    def reply(*flags):
        return host("run", "-model", "pirate:v1", "-json", *flags, "Ahoy").json

    set_parameters(store, num_predict=30)
    whole = reply()
    assert (whole["completion_tokens"], reply("-n", 3)["completion_tokens"]) == (30, 3)
    letter = next(letter for letter in whole["content"][1:] if letter.isascii() and letter.strip())
    set_parameters(store, num_predict=30, stop=[letter])
    assert (reply()["content"], reply()["finish"]) == (whole["content"].split(letter)[0], "stop")


@pytest.mark.parametrize("parameters", [{"top_p": "high"}, {"stop": [1]}, {"temperature": -1}])
def test_a_bad_parameter_is_named(store, parameters):
    set_parameters(store, **parameters)
    message = refusal("run", "-model", "pirate:v1", "Ahoy")
    assert "pirate:v1" in message
    assert next(iter(parameters)) in message


def test_its_projector_is_used():
    flags = ["-image", VISION / "wide.png", "-n", 8, "a"]
    named = ["-model", VISION / "model.gguf", "-mmproj", VISION / "mmproj-model.gguf"]
    assert host("run", "-model", "someone/seer:1b", *flags).out == host("run", *named, *flags).out


def test_it_is_never_written(store):
    def state():
        return {path: path.stat().st_ctime_ns for path in (store, *store.rglob("*"))}

    before = state()
    assert {model["problem"] for model in host("list", "-json").json} == {""}
    host("run", "-model", "pirate:v1", "Ahoy")
    assert host("pull", "pirate:v1").out == f"{blob(store, 'pirate/v1')}\n"
    assert "Ollama's store" in refusal("rm", "pirate:v1")
    assert state() == before


def test_a_name_without_its_tag_gets_a_hint():
    assert "did you mean pirate:v1?" in refusal("plan", "-model", "pirate")
    assert "-model gemma3" in refusal("run", "gemma3", "Hello", status=2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:100],
        lambda text: "[]",
        lambda text: text.replace("sha256:", "../../"),
        lambda text: text.replace("image.model", "image.tensor"),
        lambda text: text.replace('"size":', '"size":-'),
    ],
)
def test_a_damaged_manifest_is_named(store, damage):
    manifest = store / LIBRARY / "pirate/v1"
    manifest.write_text(damage(manifest.read_text()))
    assert str(manifest) in refusal("run", "-model", "pirate:v1", "Ahoy")
    assert [model["name"] for model in host("list", "-json").json if model["problem"]] == [
        "pirate:v1"
    ]


@pytest.mark.parametrize("kind", ["model", "system", "params"])
def test_a_damaged_layer_is_named(store, kind):
    path = blob(store, "pirate/v1", kind)
    for damaged in (path.read_bytes().swapcase(), path.read_bytes()[:-1]):
        path.write_bytes(damaged)
        assert str(path) in refusal("run", "-model", "pirate:v1", "Ahoy")
    path.unlink()
    assert str(path) in refusal("run", "-model", "pirate:v1", "Ahoy")


def test_the_newer_layout_with_a_list_of_runners(store):
    old = store / LIBRARY / "pirate/v1"
    (store / "blobs" / f"sha256-{'1' * 64}").write_bytes(old.read_bytes())
    children = [
        {"runner": runner, "digest": f"sha256:{digit * 64}"}
        for runner, digit in (("mlx", "0"), ("llamacpp", "2"), ("ggml", "1"))
    ]
    listing = store / "blobs" / f"sha256-{'3' * 64}"
    listing.write_text(json.dumps({"manifests": children}))
    for host_folder in ("ollama.com", "localhost%3A5000"):
        link = store / "manifests-v2" / host_folder / "library/pirate/v1"
        link.parent.mkdir(parents=True)
        link.symlink_to(listing)
    old.write_text("{}")
    for name in ("pirate:v1", "localhost:5000/library/pirate:v1"):
        assert "pirate would" in host("run", "-model", name, "-v", "Ahoy").err


PROPERTIES = {
    "city": {"type": "string", "description": "Where"},
    "days": {"type": "integer"},
    "unit": {"type": "string", "enum": ["c", "f"]},
    "tags": {"type": "array", "items": {"type": "string"}},
}
PARAMETERS = {"type": "object", "properties": PROPERTIES, "required": ["city"]}
TOOL = {"name": "weather", "description": "Tells it", "parameters": PARAMETERS}
CALL = {"name": "weather", "arguments": '{"city": "Oslo", "days": 2}'}
CALLING = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Rain?"},
    {
        "role": "assistant",
        "reasoning_content": "I must ask.",
        "tool_calls": [{"id": "a", "type": "function", "function": CALL}],
    },
    {"role": "tool", "tool_call_id": "a", "content": "Some"},
    {"role": "assistant", "content": "A little."},
    {"role": "user", "content": "Snow?"},
]
PLAIN = [
    request("Hello"),
    request("Hello", "Hi", "Well?", chat_template_kwargs={"enable_thinking": True}),
    request("Hello", chat_template_kwargs={"enable_thinking": False}),
    json.dumps({"messages": CALLING[:2]}),
]
WITH_TOOLS = [
    json.dumps({"messages": messages, "tools": [{"type": "function", "function": TOOL}]})
    for messages in (CALLING[:4], CALLING[1:])
]
# Each with the published template, and the text from which the prompts must agree.
PUBLISHED = [
    ("gemma3", "google-gemma-2-2b-it", PLAIN, ""),
    ("gemma4", "google-gemma-4-31B-it", PLAIN + WITH_TOOLS, ""),
    ("gpt-oss-mxfp4", "openai-gpt-oss-120b", PLAIN + WITH_TOOLS, ""),
    ("qwen3_5", "Qwen3.5-4B", PLAIN, ""),
    ("qwen3_5", "Qwen3.5-4B", WITH_TOOLS, "<|im_start|>user"),
]


@pytest.mark.parametrize(
    ("model", "name", "requests", "start"),
    [case for case in PUBLISHED if (TEMPLATES / f"{case[1]}.jinja").exists()],
)
def test_our_templates_give_the_published_prompts(store, tmp_path, model, name, requests, start):
    # Ollama gives any gpt-oss the ids of the real one's vocabulary.
    ids = {"bos_token_id": END_OF_TEXT, "eos_token_id": TURN_END, "eos_token_ids": [TURN_END]}
    changes = {f"tokenizer.ggml.{key}": value for key, value in ids.items()}
    model = edit_gguf(blob(store, f"{model}/latest"), tmp_path, changes)
    for body in requests:
        ours = host("template", "-model", model, stdin=body).out
        flags = ["-chat-template", TEMPLATES / f"{name}.jinja"]
        published = host("template", "-model", model, *flags, stdin=body).out
        # The fixture is built like a small Gemma 4, whose replies start with no empty thought.
        published = published.removesuffix("<|channel>thought\n<channel|>")
        assert ours[ours.index(start) :] == published[published.index(start) :]


def test_our_templates_spell_calls_and_reasoning():
    abilities = {model["name"]: model["abilities"] for model in host("list", "-json").json}
    for name in ("gemma4", "gpt-oss-mxfp4", "qwen3_5", "qwen3_5-moe"):
        assert abilities[f"{name}:latest"] == ["tools", "think"]
    prompt = host("template", "-model", "gemma3", stdin=request("Hello")).out
    assert prompt.endswith("<start_of_turn>user\nHello<end_of_turn>\n<start_of_turn>model\n")


def test_an_encoder_may_say_that_it_is_normalized(tmp_path):
    plain = FIXTURES / "bert/model.gguf"
    converted = edit_gguf(plain, tmp_path, {"bert.normalize_embeddings": True})
    assert (
        host("embed", "-model", converted, "a b").out == host("embed", "-model", plain, "a b").out
    )
