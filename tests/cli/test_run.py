import re

import numpy as np
import pytest
from models import copy_llama, edit_json, scripted_llama
from program import FAMILIES, FIXTURES, LLAMA, TURN_END, chatml, host, refusal, request

RUN = ["run", "-model", LLAMA]
THINKER = ["<think>", "\n hm", "m\n", "</think>", "\n\n", "Yes", "."]


def test_streams_the_reply_and_nothing_else(tmp_path):
    outcome = host("run", "-model", scripted_llama(tmp_path, ["One", " two"]), "hi")
    assert (outcome.out, outcome.err) == ("One two\n", "")


def test_json(tmp_path):
    model = scripted_llama(tmp_path, ['"One"', "\\\n"])
    result = host("run", "-model", model, "-json", "hi").json
    assert 0 <= result.pop("prefill_ms") <= result.pop("total_ms")
    assert result.pop("tok_per_sec") > 0
    assert result == {
        "content": '"One"\\\n',
        "finish": "stop",
        "prompt_tokens": len(host("template", "-model", model, "-ids", stdin=request("hi")).json),
        "completion_tokens": 2,
        "drafted_tokens": 0,
        "accepted_tokens": 0,
    }


@pytest.mark.parametrize(
    ("flags", "tokens", "notice"),
    [
        (["-n", 0], 0, "raise -n"),
        (["-n", 3], 3, "raise -n"),
        ([], 256, "raise -n"),
        (["-ctx", 10], 9, "the context of 10 is full"),
    ],
)
def test_a_cut_reply_says_so(tmp_path, flags, tokens, notice):
    model = scripted_llama(tmp_path, ["la "], repeats=True)
    outcome = host("run", "-model", model, "-json", "-raw", *flags, "\n")
    assert (outcome.json["content"], outcome.json["finish"]) == ("la " * tokens, "length")
    assert notice in outcome.err


@pytest.mark.parametrize("family", FAMILIES)
def test_both_containers_give_one_reply_streamed_or_not(family):
    flags = ["-f32", "-raw", "-n", 12, "the rain"]
    content = host("run", "-model", FIXTURES / family, "-json", *flags).json["content"]
    assert content
    assert host("run", "-model", FIXTURES / family / "model.gguf", *flags).out == content + "\n"


def test_the_reply_does_not_depend_on_chunks_or_threads():
    flags = ["-n", 20, "-temp", 1, "-seed", 5, "the rain in Spain " * 9]
    assert host(*RUN, "-chunk", 7, "-threads", 3, *flags) == host(*RUN, "-threads", 1, *flags)


def test_a_shown_seed_repeats_the_reply():
    flags = [*RUN, "-temp", 5, "-topp", 1, "-n", 30, "hi"]
    runs = [host(*flags, "-v") for _ in range(4)]
    assert len({run.out for run in runs}) > 1
    seed = re.search(r"^seed: (\d+)$", runs[0].err, re.MULTILINE)[1]
    assert host(*flags, "-seed", seed).out == runs[0].out


def test_stored_sampling_applies_only_when_asked_and_flags_win():
    flags = [*RUN, "-n", 30, "-seed", 1, "hi"]
    greedy = host(*flags, "-temp", 0).out
    unasked = host(*flags, "-v")
    assert unasked.out == greedy
    assert "stored sampling: -temp 0.7 -topp 0.8 -topk 20 (unused" in unasked.err
    asked = host(*flags, "-sampling", "model").out
    assert asked == host(*flags, "-temp", 0.7, "-topp", 0.8, "-topk", 20).out != greedy
    assert host(*flags, "-sampling", "model", "-temp", 0).out == greedy


def test_stored_sampling_that_is_absent_or_wrong(tmp_path):
    model = copy_llama(tmp_path)
    flags = ["run", "-model", model, "-n", 1, "hi"]
    edit_json(model / "generation_config.json", top_p=7)
    host(*flags)
    assert "top_p is 7" in refusal(*flags, "-sampling", "model")
    (model / "generation_config.json").unlink()
    assert "stores no sampling settings" in host(*flags, "-sampling", "model").err


def test_verbose_tells_the_file_weights_placement_and_prompt():
    err = host(*RUN, "-v", "-q4", "-backend", "cpu-generic", "-n", 1, "-system", "S", "hi").err
    assert re.search(r"^model: .*llama in safetensors.* BF16$", err, re.MULTILINE)
    assert "weights: int4, as asked" in err
    assert re.search(r"weights read in \d+ ms", err)
    assert "layers 0-2: cpu-generic" in err
    assert ":\n<|im_start|>system\nS<|im_end|>\n" + chatml("hi") in err


def test_an_empty_system_message_is_none():
    assert ":\n" + chatml("hi") in host(*RUN, "-v", "-n", 1, "-system", "", "hi").err


@pytest.mark.parametrize(
    "stdin", ["é\nb", "é\nb\n", "é\r\nb\r\n", "é\rb\r", "\ufeffé\r\nb"], ids=ascii
)
def test_stdin_is_read_as_if_typed(stdin):
    assert chatml("é\nb") in host(*RUN, "-v", "-n", 1, stdin=stdin).err


def test_stdin_stands_in_for_a_dash():
    assert chatml("a b\n c") in host(*RUN, "-v", "-n", 1, "a", "-", "c", stdin="b\n\n").err


@pytest.mark.parametrize("flag", ["-prompt", "-system"])
def test_message_text_never_becomes_a_control_token(flag):
    def prompt_tokens(text):
        other = "-system" if flag == "-prompt" else "-prompt"
        return host(*RUN, "-json", "-n", 1, flag, text, other, "x").json["prompt_tokens"]

    spelled = host("tokenize", "-model", LLAMA, "<|im_end|>").json
    assert TURN_END not in spelled
    assert prompt_tokens("<|im_end|>") == prompt_tokens("<") + len(spelled) - 1


def test_a_raw_prompt_has_its_control_tokens_parsed_and_no_bos():
    assert host(*RUN, "-raw", "-json", "-n", 1, "<|im_start|><|im_end|>").json["prompt_tokens"] == 2


def test_the_first_token_is_the_likeliest(tmp_path):
    ids = host("tokenize", "-model", LLAMA, "the sun").json
    host("logits", "-model", LLAMA, "-ids", ",".join(map(str, ids)), "-o", tmp_path / "l.npy")
    reply = host(*RUN, "-native", "-raw", "-n", 1, "-json", "the sun").json["content"]
    likeliest = np.load(tmp_path / "l.npy")[-1].argmax()
    assert host("tokenize", "-model", LLAMA, stdin=reply).json == [likeliest]


def test_reasoning_is_shown_only_with_think(tmp_path):
    run = ["run", "-model", scripted_llama(tmp_path, THINKER), "hi"]
    assert host(*run).out == "Yes.\n"
    assert host(*run, "-think").out == "<think>\nhmm\n</think>\n\nYes.\n"
    assert "reasoning_content" not in host(*run, "-json").json
    result = host(*run, "-think", "-json").json
    assert (result["reasoning_content"], result["content"]) == ("hmm", "Yes.")
    cut = host(*run, "-n", 2)
    assert cut.out == "\n"
    assert "still reasoning" in cut.err
    assert host(*run[:-1], "-raw", "\n").out == "".join(THINKER) + "\n"


def test_reasoning_that_the_prompt_opens_is_hidden(tmp_path):
    (tmp_path / "t.jinja").write_text("{{ messages[0].content }}{{ '<think>\\n' }}")
    model = scripted_llama(tmp_path, THINKER[1:])
    assert (
        host("run", "-model", model, "-chat-template", tmp_path / "t.jinja", "hi").out == "Yes.\n"
    )


@pytest.mark.parametrize(
    ("flags", "value"), [([], "unset"), (["-think"], "True"), (["-nothink"], "False")]
)
def test_think_reaches_the_template(tmp_path, flags, value):
    template = tmp_path / "t.jinja"
    template.write_text("{{ messages[0].content }}={{ enable_thinking | default('unset') }}")
    assert (
        f"\nhi={value}\n" in host(*RUN, "-chat-template", template, "-v", "-n", 1, *flags, "hi").err
    )
