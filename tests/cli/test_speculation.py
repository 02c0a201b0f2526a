"""-spec and -draft. tests/speculate compares the replies in depth."""

import json
import re

import pytest
from models import copy_llama, edit_json, scripted_llama
from program import FIXTURES, LLAMA, host, refusal


def test_is_on_unless_spec_is_0(tmp_path):
    model = scripted_llama(tmp_path, ["One", " two"], repeats=True)
    words = ["run", "-model", model, "-json", "-n", 1500, "-v", "hi"]
    on, off = host(*words), host(*words, "-spec", 0)
    assert on.json["content"] == off.json["content"] == "One two" * 750
    assert 0 < on.json["accepted_tokens"] <= on.json["drafted_tokens"]
    assert f"{on.json['drafted_tokens']} drafted, {on.json['accepted_tokens']} accepted" in on.err
    assert off.json["drafted_tokens"] == 0


@pytest.mark.parametrize("draft", [FIXTURES / "qwen3_5", FIXTURES / "gemma3/model.gguf"])
def test_a_draft_model_leaves_a_chat_as_it_is(draft):
    words = ["chat", "-model", LLAMA, "-n", 30, "-v"]
    drafting = host(*words, "-draft", draft, stdin="one\ntwo\n")
    assert drafting.out == host(*words, "-spec", 0, stdin="one\ntwo\n").out
    assert len(re.findall("loaded: ", drafting.err)) == 2


def test_refuses_a_draft_model_of_another_vocabulary(tmp_path):
    draft = copy_llama(tmp_path)
    bpe = json.loads((draft / "tokenizer.json").read_text())["model"]
    bpe["vocab"] |= {"a": bpe["vocab"]["b"], "b": bpe["vocab"]["a"]}
    edit_json(draft / "tokenizer.json", model=bpe)
    message = refusal("run", "-model", LLAMA, "-draft", draft, "hi")
    assert re.search('another vocabulary: its token .* is "b", and the model\'s is "a"', message)
