"""A spellings.json in a plugin folder teaches the host a model's markers."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from models import scripted_llama
from program import LLAMA, PROGRAM, host, refusal
from server import Server


def plugin_flags(folder, spellings):
    text = spellings if isinstance(spellings, str) else json.dumps(spellings)
    (folder / "spellings.json").write_text(text)
    return "-plugins", folder


def test_reasoning_markers_and_end_tokens(tmp_path):
    model = scripted_llama(tmp_path, ["<muse>", "Hm.", "</muse>", "Yes.", "<over>", "More."])
    assert host("run", "-model", model, "Hi").out == "<muse>Hm.</muse>Yes.<over>More.\n"
    spellings = {
        "reasoning": [{"opener": "<muse>", "closer": "</muse>"}],
        "end_tokens": [{"token": "<over>"}],
    }
    assert host("run", "-model", model, *plugin_flags(tmp_path, spellings), "Hi").out == "Yes.\n"


def test_a_pre_tokenizer(tmp_path):
    gguf = tmp_path / "model.gguf"
    data = bytearray((LLAMA / "model.gguf").read_bytes())
    length = data.index(b"tokenizer.ggml.pre") + len("tokenizer.ggml.pre") + 4
    name = "z" * data[length]
    data[length + 8 : length + 8 + len(name)] = name.encode()
    gguf.write_bytes(data)
    assert "spellings.json" in refusal("tokenize", "-model", gguf, "the")

    def count(pattern):
        flags = plugin_flags(tmp_path, {"pre_tokenizers": [{"names": [name], "pattern": pattern}]})
        return len(host("tokenize", "-model", gguf, *flags, " the").out.replace(",", " ").split())

    assert (count(" ?[a-z]+"), count(".")) == (1, 4)


def test_calls_that_a_template_only_describes(tmp_path):
    printer = (
        "{% for call in calls %}<do {{ call.name }}>{{ call.arguments | tojson }}</do>{% endfor %}"
    )
    flags = plugin_flags(tmp_path, {"tool_calls": [{"mentions": ["<do "], "template": printer}]})
    template = tmp_path / "t.jinja"
    template.write_text("Use <do NAME>: {{ tools | tojson }}{{ messages[-1].content }}{{ '\\n' }}")
    model = scripted_llama(tmp_path, ["<do look>", '{"a": 1}</do>'])
    server = Server(tmp_path, model, "-chat-template", template, *flags)
    try:
        (choice,) = server.chat(tools=[{"function": {"name": "look"}}]).json["choices"]
    finally:
        server.stop()
    (call,) = choice["message"]["tool_calls"]
    assert call["function"] == {"name": "look", "arguments": '{"a": 1}'}


@pytest.mark.parametrize(
    ("spellings", "message"),
    [
        ("", "it is not JSON"),
        ([], "expected an object"),
        ({"reasonings": []}, "$.reasonings is not a known field"),
        ({"reasoning": [{"opener": "<a>"}]}, "$.reasoning[0].closer: expected a string"),
        ({"end_tokens": [{"token": "a", "unles": ["b"]}]}, "[0].unles is not a known field"),
        ({"pre_tokenizers": [{"names": ["a"], "nfc": "no"}]}, "nfc: expected true or false"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, spellings, message):
    error = refusal("run", "-model", LLAMA, *plugin_flags(tmp_path, spellings), "Hi")
    assert str(tmp_path / "spellings.json") in error
    assert message in error


def test_nothing_runs_without_the_installed_file(tmp_path):
    (tmp_path / "bin").mkdir()
    program = shutil.copy(Path(PROGRAM), tmp_path / "bin")
    done = subprocess.run(
        [program, "tokenize", "-model", LLAMA, "a"], capture_output=True, check=False
    )
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"spellings.json is missing" in done.stderr
