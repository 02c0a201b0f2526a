"""The example families, built against the installed SDK alone and dropped in."""

import json
import shutil
import struct

import numpy as np
import pytest
from installation import ROOT, error_of

OLMO2, SPARROW = (ROOT / "tests/fixtures/examples" / name for name in ("olmo2", "sparrow"))


@pytest.fixture(scope="module")
def olmo2(installed, tmp_path_factory):
    return installed.build(installed.example("olmo2", tmp_path_factory.mktemp("author")))


@pytest.fixture(scope="module")
def sparrow(installed, tmp_path_factory):
    return installed.build(installed.example("sparrow", tmp_path_factory.mktemp("author")))


@pytest.mark.parametrize("model", [OLMO2, OLMO2 / "model.gguf"])
def test_a_dropped_in_family_gives_transformers_logits(installed, olmo2, dropped, tmp_path, model):
    shutil.copy(olmo2, dropped)
    # It takes the place of the built-in plugin of its name.
    listed = installed.json("plugins", "-json")
    used = [each["path"] for each in listed if each["name"] == "olmo2" and not each.get("reason")]
    assert used == [str(dropped / "olmo2.so")]
    found = installed.logits(model, OLMO2, tmp_path / "found.npy")
    assert error_of(found, np.load(OLMO2 / "logits.npy")) < 1e-3


def test_the_guide_s_family_is_the_example():
    guide = (ROOT / "docs/writing-a-family.md").read_text()
    for name in ("CMakeLists.txt", "olmo2.cpp"):
        assert (ROOT / "sdk/examples/olmo2" / name).read_text() in guide


def test_what_cannot_be_used_is_skipped_or_ignored(installed, sparrow, dropped, tmp_path):
    (dropped / "junk.so").write_text("not a library")
    (dropped / "sparrow.so").write_bytes(sparrow.read_bytes().replace(b'"abi": [1', b'"abi": [2'))
    here = tmp_path / "here"
    here.mkdir()
    shutil.copy(sparrow, here / "local.so")

    listed = installed.json("plugins", "-json", cwd=here)
    others = {p["name"]: p["reason"] for p in listed if str(installed.prefix) not in p["path"]}
    assert others.keys() == {"junk", "sparrow"}
    assert "not a 64-bit shared library" in others["junk"]
    assert "was built for ABI 2." in installed.host("plan", "-model", SPARROW, cwd=here, status=1)
    assert installed.host("plan", "-model", SPARROW, "-plugins", ".", cwd=here)


@pytest.mark.parametrize("flags", [[], ["-backend", "cpu-generic", "-chunk", 7]])
def test_an_own_kernel_gives_transformers_logits(installed, sparrow, dropped, tmp_path, flags):
    shutil.copy(sparrow, dropped)
    found = installed.logits(SPARROW, SPARROW, tmp_path / "found.npy", *flags)
    assert error_of(found, np.load(SPARROW / "logits.npy")) < 1e-3
    plan = installed.json("plan", "-json", "-model", SPARROW, *flags)
    assert "sparrow" in plan["backend"]
    assert plan["batch_invariant"]


def test_an_own_pre_tokenizer_is_written_to_a_gguf_and_read(installed, sparrow, tmp_path):
    gguf, with_plugin = tmp_path / "sparrow.gguf", ["-plugins", sparrow.parent]
    installed.host("quantize", *with_plugin, SPARROW, gguf, "F32")
    sample = json.loads((SPARROW / "sample.json").read_text())
    tokenize = ["tokenize", "-model", gguf, sample["text"]]
    assert installed.json(*tokenize, *with_plugin) == sample["ids"]
    assert "the pre-tokenizer sparrow" in installed.host(*tokenize, status=1)
    found = installed.logits(gguf, SPARROW, tmp_path / "found.npy", *with_plugin)
    assert error_of(found, np.load(SPARROW / "logits.npy")) < 1e-3


def test_phi3_says_that_its_markers_take_the_white_space_after_them(installed, tmp_path):
    def text(words):
        return struct.pack("<Q", len(words)) + words.encode()

    def ids(architecture):
        tokens = ["<unk>", "<|end|>", "\n"]
        keys = {
            "general.architecture": struct.pack("<I", 8) + text(architecture),
            "tokenizer.ggml.model": struct.pack("<I", 8) + text("llama"),
            "tokenizer.ggml.add_space_prefix": struct.pack("<I?", 7, False),
            "tokenizer.ggml.tokens": struct.pack("<IIQ", 9, 8, 3) + b"".join(map(text, tokens)),
            "tokenizer.ggml.token_type": struct.pack("<IIQ3i", 9, 5, 3, 2, 4, 1),
            "tokenizer.ggml.scores": struct.pack("<IIQ3f", 9, 6, 3, 0, 0, 0),
        }
        body = b"".join(text(key) + value for key, value in keys.items())
        (tmp_path / "a.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, len(keys)) + body)
        return installed.json("tokenize", "-model", tmp_path / "a.gguf", "<|end|>\n")

    assert (ids("llama"), ids("phi3")) == ([1, 2], [1])


def test_own_markers_give_a_model_its_abilities(installed, sparrow, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "none"))
    model = shutil.copytree(SPARROW, tmp_path / "cache/tensai/made-up/sparrow")
    (model / "chat_template.jinja").write_text("{{ tools }}{{ messages[0].content }}<muse>")
    with_plugin = ["-plugins", sparrow.parent]
    (listed,) = installed.json("models", "-json", *with_plugin)
    assert listed["abilities"] == ["tools", "think"]
    # The template has opened the reasoning, which a random model never closes.
    assert (
        installed.json("run", "-json", "-n", 8, "-model", model, *with_plugin, "Hi")["content"]
        == ""
    )


def test_check_passes_a_family_and_finds_a_bad_pattern(installed, sparrow, tmp_path):
    assert "passed     family: it runs sparrow" in installed.host("plugins", "check", sparrow)
    broken = tmp_path / "broken.so"
    broken.write_bytes(sparrow.read_bytes().replace(rb"\p{L}+ ?|", rb"\p{L}+ (|"))
    assert "failed     family" in installed.host("plugins", "check", broken, status=1)
