"""packaging/haproxy/haproxy.cfg, with only its addresses and its checks' interval changed."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from program import LLAMA
from server import CHAT, PATIENCE, Server, wait_for

CONFIGURATION = Path(__file__).parents[2] / "packaging/haproxy/haproxy.cfg"
HAPROXY = shutil.which("haproxy") or "/usr/sbin/haproxy"
RESPONSES = "/v1/responses"
SYSTEM = {"role": "system", "content": "Be brief."}


class Proxy:
    def __init__(self, folder, stack, *first_flags):
        self.replicas = []
        for name, flags in ("first", first_flags or ["-cpu"]), ("second", ["-cpu"]):
            (folder / name).mkdir()
            self.replicas.append(Server(folder / name, LLAMA, *flags))
            stack.enter_context(self.replicas[-1].process)
            stack.callback(self.replicas[-1].process.kill)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = listener.getsockname()[1]
        text = CONFIGURATION.read_text()
        for old, new in {
            "bind 127.0.0.1:8080": f"bind fd@{listener.fileno()}",
            "first 127.0.0.1:8081": f"first 127.0.0.1:{self.replicas[0].port}",
            "second 127.0.0.1:8082": f"second 127.0.0.1:{self.replicas[1].port}",
            "inter 2s": "inter 500ms",
        }.items():
            assert old in text
            text = text.replace(old, new)
        (folder / "haproxy.cfg").write_text(text)
        self.log = folder / "log"
        process = subprocess.Popen(
            [HAPROXY, "-db", "-f", folder / "haproxy.cfg"],
            stderr=stack.enter_context(self.log.open("w")),
            pass_fds=[listener.fileno()],
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        listener.close()

    def post(self, body, path=CHAT):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request("POST", path, json.dumps(body | {"max_tokens": 2}))
            response = connection.getresponse()
            text = response.read().decode()
        assert response.status == 200, text
        return text

    def replica_for(self, body, path=CHAT):
        def counts():
            return [replica.metric("prompt_tokens_total") for replica in self.replicas]

        before = counts()
        self.post(body, path)
        after = wait_for(lambda: counts() != before and counts())
        (index,) = [index for index in (0, 1) if after[index] != before[index]]
        return index


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.setenv("TENSAI_REPACK_GIB", "0")
    monkeypatch.delenv("TENSAI_API_KEY", raising=False)
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def proxy(tmp_path, stack):
    return Proxy(tmp_path, stack)


def dialogue(topic, turns, content=str):
    later = [{"role": "assistant", "content": "Yes."}, {"role": "user", "content": "And then?"}]
    return [{"role": "user", "content": content(f"Tell me of {topic}.")}, *later * turns]


def parts(text):
    return [{"type": "text", "text": text}]


SHAPES = {
    "plain": lambda *turn: {"messages": dialogue(*turn)},
    "system": lambda *turn: {"messages": [SYSTEM, *dialogue(*turn)], "stream": True},
    "parts": lambda *turn: {"messages": [SYSTEM, SYSTEM, *dialogue(*turn, parts)]},
    "longer than the buffer": lambda *turn: {"messages": dialogue(*turn), "more": "x" * 600_000},
    "key": lambda topic, turns: {"prompt_cache_key": topic, "messages": dialogue(turns, turns)},
}


def test_conversations_spread_out_and_each_stays(proxy):
    for name, shape in SHAPES.items():
        # An odd number, so that taking turns would move every one of them.
        topics = [f"{name} {number}" for number in range(3)]
        homes = [proxy.replica_for(shape(topic, 0)) for topic in topics]
        assert set(homes) == {0, 1}, name
        for turns in 1, 2:
            assert [proxy.replica_for(shape(topic, turns)) for topic in topics] == homes, name


def test_a_conversation_in_the_responses_api_stays(proxy):
    topics = ["cats", "dogs", "owls"]
    homes = [
        proxy.replica_for({"input": f"Tell me of {topic}.", "max_output_tokens": 2}, RESPONSES)
        for topic in topics
    ]
    for content in str, lambda text: [{"type": "input_text", "text": text}]:
        bodies = [{"input": dialogue(each, 1, content), "max_output_tokens": 2} for each in topics]
        assert [proxy.replica_for(body, RESPONSES) for body in bodies] == homes


def test_a_later_turn_finds_its_prefix(proxy):
    topic = "a rather long subject " * 10
    first, second = [json.loads(proxy.post({"messages": dialogue(topic, n)})) for n in (0, 1)]
    cached = second["usage"]["prompt_tokens_details"]["cached_tokens"]
    assert cached >= first["usage"]["prompt_tokens"] - 1


def test_a_replica_that_fails_its_check_is_dropped_until_it_passes(proxy):
    body = {"messages": dialogue("cats", 0)}
    home = proxy.replica_for(body)
    process = proxy.replicas[home].process
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: "is DOWN" in proxy.log.read_text())
    proxy.post(body)
    process.send_signal(signal.SIGCONT)
    wait_for(lambda: "is UP" in proxy.log.read_text())
    # Its prefix is now newest on the other one.
    assert proxy.replica_for(body) == 1 - home
    assert home in [proxy.replica_for({"messages": dialogue(topic, 0)}) for topic in "ab"]


def test_a_replica_that_has_lost_its_gpu_is_dropped(tmp_path, stack, monkeypatch):
    monkeypatch.setenv("MOCK_GPUS", f"Mock discrete {1 << 30} lost")
    monkeypatch.setenv("MOCK_LOG", str(tmp_path / "mock"))
    mock = Path(os.environ["MOCK_PLUGIN"])
    proxy = Proxy(tmp_path, stack, "-plugins", mock.parent, "-backend", mock.stem)
    assert proxy.replicas[0].chat(max_tokens=20).status >= 500
    wait_for(
        lambda: "first is DOWN, reason: Layer7 wrong status, code: 503" in proxy.log.read_text()
    )
    assert [proxy.replica_for({"messages": dialogue(topic, 0)}) for topic in "ab"] == [1, 1]


def test_no_request_fails_between_a_crash_and_the_next_check(proxy):
    body = {"messages": dialogue("cats", 0)}
    process = proxy.replicas[proxy.replica_for(body)].process
    process.kill()
    process.wait()
    proxy.post(body)
