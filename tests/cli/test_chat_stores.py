"""Chat with models that /model downloads from a mock registry, and with prefixes on disk."""

import contextlib
import os
import threading

import pytest
from program import LLAMA, VISION, chatml, host
from stores import OLLAMA, blob, isolate, registry_reply, serving
from terminal import Terminal
from test_chat import costs


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    return isolate(monkeypatch, tmp_path)


@contextlib.contextmanager
def chat_with_registry(answer):
    with serving(answer) as registry:
        variables = {"TENSAI_REGISTRY": f"http://{registry.address}", "HF_HUB_OFFLINE": "0"}
        flags = ["-model", LLAMA, "-n", 0, "-v"]
        with Terminal("chat", *flags, variables=os.environ | variables | {"TERM": "xterm"}) as chat:
            chat.prompt()
            yield chat


def test_a_model_brings_its_defaults_and_leaves_what_the_user_set():
    with chat_with_registry(registry_reply) as chat:
        chat.send("/set topk 3")
        chat.send("/model pirate:v1")
        shown = chat.send("/show")
        assert "Answer as a pirate would." in shown
        assert "-temp 0.25 -topp 0.9 -topk 3 " in shown
        assert "512 tokens" in shown
        chat.send("/model someone/seer:1b")
        assert "pirate" not in chat.send("/show")
        assert "The next message has /" in chat.send(f"/image {VISION}/wide.png")


def test_ctrl_c_stops_a_download_and_the_chat_goes_on():
    asked, interrupted = threading.Event(), threading.Event()

    def answer(path):
        if path.endswith(blob(OLLAMA, "pirate/v1").name):
            asked.set()
            interrupted.wait(120)
        return registry_reply(path)

    with chat_with_registry(answer) as chat:
        chat.type("/model pirate:v1\r")
        assert asked.wait(120)
        chat.type("\x03")
        chat.until("Another Ctrl-C")
        interrupted.set()
        assert "stopped" in chat.prompt()
        assert "tokens:\n" + chatml("a") in chat.send("a")
    assert all(model["problem"] for model in host("list", "-json").json)


def test_a_long_system_message_is_read_once_and_the_turns_are_not_stored(monkeypatch):
    monkeypatch.delenv("TENSAI_PREFIX_GIB", raising=False)
    words = ["chat", "-model", LLAMA, "-n", 8, "-v", "-system", "z" * 300]
    first, second = (host(*words, stdin="q" * 200) for _ in range(2))
    assert second.out == first.out
    assert [costs(outcome.err)[0][1] for outcome in (first, second)] == [0, 256]
    assert "restored 256 tokens" in host("run", *words[1:], "other").err
