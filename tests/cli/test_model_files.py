"""A model's files as people save, copy and fail to download them."""

import json
import math
import os
import shutil
import struct

import pytest
from models import copy_llama, edit_json, scripted_llama
from program import END_OF_TEXT, FIXTURES, LLAMA, TURN_END, TURN_START, host, refusal, request

TEXT_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors.index.json",
    "chat_template.jinja",
]
SHARD = "model-00002-of-00003.safetensors"
RUN = ["run", "-n", 8, "-sampling", "model", "-seed", 1, "こんにちは", "-model"]


@pytest.fixture
def model(tmp_path):
    """Has each kind of file, with several lines in each text."""
    folder = shutil.copytree(FIXTURES / "qwen2", tmp_path / "mes modèles/日本語 1")
    template = "{% for turn in messages %}\n役 {{ turn.content }}\n{% endfor %}\n答\n"
    (folder / "chat_template.jinja").write_text(template)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer, indent=1, ensure_ascii=False))
    return folder


def results(model):
    ids = host("template", "-ids", "-model", model, stdin=request("é")).json
    return ids, host(*RUN, model).out


@pytest.mark.parametrize(
    "change",
    [lambda text: b"\xef\xbb\xbf" + text, lambda text: text.replace(b"\n", b"\r\n"), bytes.rstrip],
    ids=["bom", "crlf", "no final newline"],
)
def test_an_editors_habits_change_nothing(model, change):
    expected = results(model)
    for name in TEXT_FILES:
        (model / name).write_bytes(change((model / name).read_bytes()))
    assert results(model) == expected


def test_pythons_nan_and_infinity(model):
    expected = results(model)
    for name in set(TEXT_FILES) - {"tokenizer.json", "chat_template.jinja"}:
        edit_json(model / name, a=[0, math.inf, -math.inf], b=math.nan, c='\\"NaN[[ 日本語\\')
    assert results(model) == expected
    assert host("inspect", "-json", model).json["metadata"]["c"] == '\\"NaN[[ 日本語\\'
    edit_json(model / "config.json", rms_norm_eps=math.nan)
    assert "rms_norm_eps must be a number" in refusal(*RUN, model)


def test_links_and_a_folder_that_is_only_read(model, tmp_path):
    expected = results(model)
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for file in model.iterdir():
        (snapshot / file.name).symlink_to(os.path.relpath(file, snapshot))
    (tmp_path / "link").symlink_to(snapshot)
    stamps = [folder.stat().st_mtime_ns for folder in (model, snapshot)]
    assert results(f"{tmp_path}/link/") == expected
    assert [folder.stat().st_mtime_ns for folder in (model, snapshot)] == stamps


@pytest.mark.parametrize("name", [*TEXT_FILES, SHARD, "model.gguf"])
def test_what_a_failed_download_leaves(model, name):
    path = model / name
    whole = path.read_bytes()
    half = whole[: len(whole) // 2]
    cases = {
        b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n": "Git LFS pointer",
        b"\n<!DOCTYPE html>\n<html><body>{{ 404 }}</body></html>": "is a web page",
        b"": "is empty",
        b"Entry not found": "",
        b'{"error": "Invalid credentials"}': "",
    }
    if name != "chat_template.jinja":
        cases[half] = "cut short"
    if name in TEXT_FILES:
        cases[half.ljust(len(whole), b"\0")] = "download it again"
        cases[whole.decode().encode("utf-16")] = "save it as UTF-8"
    reference = path if name == "model.gguf" else model
    for content, cause in cases.items():
        path.write_bytes(content)
        message = refusal(*RUN, reference)
        assert str(path) in message
        assert cause in message


@pytest.mark.parametrize("name", [*TEXT_FILES, SHARD])
def test_what_is_no_file(model, name):
    (model / name).unlink()
    (model / name).symlink_to("../blob")
    assert f"{name}: it is a broken link to ../blob" in refusal(*RUN, model)
    os.mkfifo(model.parent / "blob")
    assert f"{name}: it is a pipe" in refusal(*RUN, model)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("config.json", {"rms_norm_eps": {"value": 1}}, "rms_norm_eps must be a number"),
        ("config.json", {"rms_norm_eps": -1}, "epsilon cannot be -1"),
        ("generation_config.json", {"eos_token_id": [1, None]}, "an id or a list of ids"),
    ],
)
def test_a_misshapen_setting_is_not_taken_for_an_absent_one(model, name, changes, message):
    edit_json(model / name, **changes)
    assert message in refusal(*RUN, model)


def patched_gguf(folder, field, skip, value):
    """Overwrites what lies `skip` bytes after a key's or a tensor's name."""
    data = bytearray((LLAMA / "model.gguf").read_bytes())
    name = struct.pack("<Q", len(field)) + field.encode()
    start = data.index(name) + len(name) + skip
    data[start : start + len(value)] = value
    (folder / "m.gguf").write_bytes(data)
    return folder / "m.gguf"


@pytest.mark.parametrize(
    ("field", "skip", "value"),
    [
        ("tokenizer.ggml.tokens", 8, struct.pack("<Q", 2**40)),
        ("general.architecture", 4, struct.pack("<Q", 2**63)),
        ("token_embd.weight", 0, struct.pack("<I", 5)),
        ("token_embd.weight", 4, struct.pack("<QQ", 2**40, 2**40)),
        ("token_embd.weight", 4, struct.pack("<Q", 0)),
        ("token_embd.weight", 24, struct.pack("<Q", 2**30)),
    ],
    ids=["count", "length", "dimensions", "overflow", "zero", "offset"],
)
def test_every_command_refuses_a_damaged_gguf_alike(tmp_path, field, skip, value):
    path = patched_gguf(tmp_path, field, skip, value)
    message = refusal(*RUN, path)
    assert field in message
    assert refusal("inspect", path) == message
    assert refusal("quantize", path, tmp_path / "out.gguf", "Q8_0") == message


@pytest.mark.parametrize(
    ("key", "value"), [("llama.attention.head_count", 0), ("tokenizer.ggml.eos_token_id", 300)]
)
def test_a_gguf_value_out_of_range(tmp_path, key, value):
    assert key in refusal(*RUN, patched_gguf(tmp_path, key, 4, struct.pack("<I", value)))


@pytest.mark.parametrize("adds", [True, False])
@pytest.mark.parametrize("prints", [True, False])
def test_a_chat_prompt_has_only_the_templates_control_tokens(tmp_path, adds, prints):
    model = copy_llama(tmp_path)
    template = "{{ bos_token }}" * prints + "<|im_start|>{{ messages[0].content }}"
    edit_json(model / "tokenizer_config.json", add_bos_token=adds, chat_template=template)
    ids = host("template", "-ids", "-model", model, stdin=request("a<|im_end|>b")).json
    assert [token for token in ids if token >= END_OF_TEXT] == [END_OF_TEXT] * prints + [TURN_START]


@pytest.mark.parametrize("name", ["config.json", "generation_config.json", "tokenizer_config.json"])
def test_an_end_token_of_any_file_ends_the_reply(tmp_path, name):
    model = scripted_llama(tmp_path, ["one", "<stop>", "two"])
    assert host("run", "-model", model, "hi").out == "one<stop>two\n"
    if name == "tokenizer_config.json":
        edit_json(model / name, eos_token="<stop>")
    else:
        edit_json(model / name, eos_token_id=[TURN_END, TURN_END + 2])
    assert host("run", "-model", model, "hi").out == "one\n"


def test_inspect_cuts_a_long_text_between_characters(tmp_path):
    model = copy_llama(tmp_path)
    edit_json(model / "config.json", note="a" + "語" * 30)
    assert f'"a{"語" * 19}"... (91 bytes)' in host("inspect", model).out
