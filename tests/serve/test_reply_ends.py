"""Where a reply ends, on files that state only what llama.cpp's converter writes."""

import os
from pathlib import Path

import pytest
from gguf_file import GgufFile, edit_gguf
from models import copy_llama, edit_json
from program import END_OF_TEXT, FIXTURES, LLAMA, TURN_END, TURN_START, host

DECODERS = sorted(
    path.parent.name for path in FIXTURES.glob("*/model.gguf") if "bert" not in path.parent.name
)
TOKENS = "tokenizer.ggml.tokens"
PLAIN = "{% for turn in messages %}{{ turn.content }}\n{% endfor %}"


def respelled(folder, spellings, template=PLAIN):
    """The converted llama, with other spellings for its control tokens."""
    tokens = [token for _, token in GgufFile(LLAMA / "model.gguf").settings[TOKENS][1]]
    for token, spelling in spellings.items():
        tokens[token] = spelling
    changes = {TOKENS: tokens, "tokenizer.chat_template": template}
    return edit_gguf(LLAMA / "model.gguf", folder, changes)


def ends_on(server, token):
    """Whether a reply that is made to start with the token ends there, in chat and raw alike."""
    fields = {"max_tokens": 3, "temperature": 0, "logit_bias": {token: 100}}
    raw = server.request("POST", "/v1/completions", {"prompt": "a", **fields})
    (reason,) = {each.json["choices"][0]["finish_reason"] for each in (server.chat(**fields), raw)}
    return reason == "stop"


@pytest.mark.parametrize("family", DECODERS)
def test_every_family_ends_at_the_end_of_a_text_that_its_file_does_not_declare(serve, family):
    model = FIXTURES / family / "model.gguf"
    assert GgufFile(model).settings["tokenizer.ggml.eos_token_id"][1] == TURN_END
    server = serve(model)
    assert ends_on(server, END_OF_TEXT) and ends_on(server, TURN_END)
    assert not ends_on(server, TURN_START)


@pytest.mark.parametrize(
    ("spelling", "beside", "ends"),
    [
        ("<|call|>", "<|return|>", True),
        ("<|tool_response>", "<turn|>", True),
        ("<|eom_id|>", "<|eot_id|>", True),
        ("<end_of_turn>", "<eos>", True),
        ("<|file_sep|>", "<|im_end|>", True),
        ("<|end|>", "<|im_end|>", True),
        ("<|end|>", "<|return|>", False),  # of one message among several
        ("</s>", "<eos>", False),  # an HTML tag
        ("<tool_call|>", "<turn|>", False),
    ],
)
def test_the_vocabulary_tells(serve, tmp_path, spelling, beside, ends):
    model = respelled(tmp_path, {TURN_START: spelling, TURN_END: beside})
    assert ends_on(serve(model), TURN_START) == ends


CALLS = "{% for call in turn.tool_calls or [] %}{{ call.function.arguments.k }}EACH{% endfor %}"


@pytest.mark.parametrize(
    ("turn", "ends"),
    [
        ("{{ turn.content }}<|x|>\n", True),
        ("{{ '<|x|>' if turn.role == 'user' else 'AI: ' }}{{ turn.content }}", True),
        ("{{ turn.content }}" + CALLS + "{{ '<|x|>' if turn.tool_calls else '<|im_end|>' }}", True),
        ("{{ '<|x|>' if turn.role == 'tool' }}{{ turn.content }}" + CALLS, True),
        ("{{ turn.content }}" + CALLS.replace("EACH", "<|x|>"), False),
        ("<|x|>{{ turn.content }}<|im_end|>", False),
    ],
)
def test_the_template_tells(serve, tmp_path, turn, ends):
    template = "{% for turn in messages %}" + turn + "{% endfor %}"
    model = respelled(tmp_path, {TURN_START: "<|x|>"}, template)
    assert ends_on(serve(model), TURN_START) == ends


# Each marker is given a spelling that tells nothing, so that only the template can.
@pytest.mark.parametrize(
    ("name", "marker", "ends"),
    [
        ("openai-gpt-oss-120b", "<|call|>", True),
        ("openai-gpt-oss-120b", "<|end|>", False),
        ("google-gemma-4-31B-it", "<|tool_response>", True),
        ("google-gemma-4-31B-it", "<tool_call|>", False),
        ("microsoft-Phi-3.5-mini-instruct", "<|end|>", True),
        ("Qwen-Qwen3-0.6B", "</tool_call>", False),
        ("GLM-4.6", "<|observation|>", True),
        ("GLM-4.6", "<|user|>", True),
    ],
)
def test_published_templates(serve, tmp_path, name, marker, ends):
    data = os.environ.get("TENSAI_TEST_DATA") or pytest.skip("TENSAI_TEST_DATA is not set")
    template = Path(data, "templates", f"{name}.jinja").read_text().replace(marker, "<|x|>")
    model = respelled(tmp_path, {TURN_START: "<|x|>"}, template)
    assert ends_on(serve(model), TURN_START) == ends


def test_every_declared_list_counts_and_is_converted(serve, tmp_path):
    folder = copy_llama(tmp_path)
    edit_json(folder / "config.json", eos_token_id=[TURN_END, 40])
    edit_json(folder / "generation_config.json", eos_token_id=[41, 42, 43])
    host("quantize", folder, tmp_path / "ours.gguf", "F16")
    listed = {"tokenizer.ggml.eos_token_ids": [40, 41, 42, 43]}
    for model in folder, tmp_path / "ours.gguf", edit_gguf(LLAMA / "model.gguf", tmp_path, listed):
        server = serve(model)
        assert [token for token in range(39, 45) if ends_on(server, token)] == [40, 41, 42, 43]


def test_suppressed_tokens_never_come(serve, tmp_path):
    def reply(model, **fields):
        bias = {64: 100, 65: 90, 66: 50}  # a, b and c
        return serve(model).chat(max_tokens=3, logit_bias=bias, **fields).json["choices"][0]

    assert reply(LLAMA, temperature=0)["message"]["content"] == "aaa"
    folder = copy_llama(tmp_path)
    edit_json(folder / "generation_config.json", suppress_tokens=[64, 65])
    host("quantize", folder, tmp_path / "ours.gguf", "F16")
    listed = {"tokenizer.ggml.suppress_tokens": [64, 65]}
    for model in folder, tmp_path / "ours.gguf", edit_gguf(LLAMA / "model.gguf", tmp_path, listed):
        assert reply(model, temperature=1)["message"]["content"] == "ccc"
