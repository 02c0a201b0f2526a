"""Chat through a pipe."""

import re

import pytest
from models import scripted_llama
from program import FIXTURES, LLAMA, chatml, host, refusal


def costs(err):
    """For each turn, the prompt's tokens and how many of them were cached."""
    return [
        tuple(map(int, pair)) for pair in re.findall(r"(\d+) prompt tokens \((\d+) cached", err)
    ]


def test_each_turn_computes_only_what_is_new(tmp_path):
    model = scripted_llama(tmp_path, ["One", " two"])
    outcome = host("chat", "-model", model, "-v", stdin="\ufeffa\r\n\r\nb\r\nc")
    assert outcome.out == "One two\n" * 3
    assert chatml("a", "One two", "b", "One two", "c") in outcome.err
    (first, none), (second, after_first), (_, after_second) = costs(outcome.err)
    assert (none, after_first, after_second) == (0, first + 2, second + 2)


@pytest.mark.parametrize("family", ["llama", "mistral"])
def test_a_template_that_rewrites_the_past_still_reuses_the_cache(tmp_path, family):
    # Mistral's window has moved past the first prompt when the second drops the reply.
    template = tmp_path / "t.jinja"
    template.write_text("{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}:")
    flags = ["-model", FIXTURES / family, "-chat-template", template, "-n", 150, "-presence", 2]
    first, second = "the rain in Spain " * 12, "stays"
    outcome = host("chat", *flags, "-v", stdin=f"{first}\n{second}\n")
    if family == "mistral":
        assert "; 150 tokens at" in outcome.err.split(first + second)[0]
    assert outcome.out == host("run", *flags, first).out + host("run", *flags, first + second).out
    (prompt, _), (_, cached) = costs(outcome.err)
    assert cached >= prompt - 2


def test_reasoning_stays_out_of_the_history(tmp_path):
    model = scripted_llama(tmp_path, ["<think>", "hm", "</think>", "Yes"])
    outcome = host("chat", "-model", model, "-v", stdin="a\nb\n")
    assert outcome.out == "Yes\nYes\n"
    assert chatml("a", "Yes", "b") in outcome.err


# A page of 64 tokens takes 80 KiB.
@pytest.mark.parametrize("limit", [["-ctx", 128], ["-kv-memory", "160K"]])
def test_a_full_context_drops_the_oldest_turns(tmp_path, limit):
    flags = ["-model", scripted_llama(tmp_path, ["Yes"]), "-system", "S", "-v", *limit]
    outcome = host("chat", *flags, stdin="\n".join("abcdefghij"))
    assert outcome.out == "Yes\n" * 10
    assert "the context is full: dropping the oldest" in outcome.err
    assert max(prompt for prompt, _ in costs(outcome.err)) < 128
    last = outcome.err.split("prompt of")[-1]
    assert "system\nS" in last
    assert chatml("i", "Yes", "j") in last
    assert "user\na" not in last


def test_a_turn_too_long_for_the_context_is_refused():
    assert "context holds 64" in refusal("chat", "-model", LLAMA, "-ctx", 64, stdin="z" * 99)


def test_a_pipe_has_no_commands_and_gets_the_reply_as_it_is(tmp_path):
    reply = "# **a**\x1b[1m\r\n" + "word " * 40 + "."
    outcome = host("chat", "-model", scripted_llama(tmp_path, [reply]), "-v", stdin='/bye\n"""\n')
    assert outcome.out == f"{reply}\n" * 2
    assert "/bye<|im_end|>" in outcome.err
    assert 'user\n"""<|im_end|>' in outcome.err
