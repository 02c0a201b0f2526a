"""Access, limits, and clients that stall or go away."""

import json
import re
import select
import signal
import socket
import subprocess
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest
from program import LLAMA, PROGRAM, refusal
from server import CHAT, PATIENCE, post_bytes, read_to_end, user, wait_for

CLOSE = "Connection: close\r\n"
BODY = {"messages": user("hi")}
ENDLESS = {**BODY, "max_tokens": 10**9}
ROUTES = [("GET", "/v1/models"), ("GET", "/metrics"), ("GET", "/nothing"), ("POST", CHAT)]
ROUTES += [("POST", path) for path in ("/v1/completions", "/v1/embeddings", "/tokenize")]
ROUTES += [("POST", path) for path in ("/v1/responses", "/v1/systemone", "/v1/rerank")]


@pytest.fixture(scope="module")
def server(serve_for_all):
    flags = ["-allow-host", "box.test", "-allow-origin", "https://app.test/", "-max-body", "64K"]
    return serve_for_all(["Hello"], *flags)


@pytest.fixture
def endless(serve):
    """Starts a server whose replies end only when they are cut."""
    return lambda *flags: serve(["tick" * 250], "-ctx", 10**6, *flags, repeats=True)


def wait_for_metric(server, name, value):
    wait_for(lambda: server.metric(name) == value)


def test_the_key_guards_all_but_the_page_and_health(serve, monkeypatch):
    monkeypatch.setenv("TENSAI_API_KEY", "secret")
    server = serve(["Hello"], "-v")
    for method, path in ROUTES:
        for value in "", "Bearer ", "Bearer secre", "Bearer secrets", "secret":
            assert server.request(method, path, BODY, {"Authorization": value}).refusal(401)
    for path in "/", "/chat.js", "/health":
        assert server.request("GET", path).status == 200
    for headers in {"Authorization": "bearer secret"}, {"x-api-key": "secret"}:
        assert server.request("POST", CHAT, BODY, headers).status == 200
    assert "secre" not in server.log.read_text()


@pytest.mark.parametrize("name", ["other.test", "127.0.0.1.other.test:80", "localhost.test", ""])
def test_a_foreign_host_is_refused(server, name):
    assert "-allow-host" in server.request("GET", "/", headers={"Host": name}).refusal(403)


@pytest.mark.parametrize("name", ["localhost:1", "[::1]:8080", "Box.test"])
def test_own_and_allowed_hosts(server, name):
    assert server.request("GET", "/health?probe", headers={"Host": name}).json == {"status": "ok"}


@pytest.mark.parametrize("origin", ["https://other.test", "null", "http://127.0.0.1:1"])
def test_a_foreign_origin_is_refused_before_any_work(server, origin):
    before = server.metric("prompt_tokens_total")
    response = server.request("POST", CHAT, BODY, {"Origin": origin, "Content-Type": "text/plain"})
    assert "-allow-origin" in response.refusal(403)
    assert "Access-Control-Allow-Origin" not in response.headers
    assert server.metric("prompt_tokens_total") == before


def test_an_allowed_origin_gets_cors_headers(server):
    origin = {"Origin": "https://app.test"}
    asked = {**origin, "Access-Control-Request-Headers": "authorization"}
    preflight = server.request("OPTIONS", CHAT, headers=asked)
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization"
    for body in BODY, {**BODY, "stream": True}, {}:
        headers = server.request("POST", CHAT, body, origin).headers
        assert headers["Access-Control-Allow-Origin"] == "https://app.test"


def test_addresses_and_keys_that_are_refused(server, monkeypatch):
    start = ("serve", "-model", LLAMA)
    assert "-no-auth" in refusal(*start, "-addr", "0.0.0.0:0")
    assert "HOST:PORT" in refusal(*start, "-addr", "8080", status=2)
    monkeypatch.setenv("TENSAI_ADDR", f"127.0.0.1:{server.port}")
    assert "in use" in refusal(*start)
    assert "-api-key" in refusal(*start, "-api-key", "", status=2)


def test_unknown_paths_and_methods(server):
    assert "/v1" in server.request("POST", "/chat/completions", BODY).refusal(404)
    assert "POST" in server.request("GET", CHAT).refusal(405)
    assert "GET" in server.request("POST", "/health").refusal(405)
    assert "-embed" in server.request("POST", "/v1/embeddings", {"input": "a"}).refusal(400)


def test_limits_on_size(server):
    assert "-max-body" in server.chat("Q" * 5_000_000).refusal(413)
    assert server.request("GET", "/", headers={"Padding": "x" * 40_000}).refusal(431)
    chunks = b"8000\r\n" + b" " * 0x8000 + b"\r\n"
    head = f"POST {CHAT} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    assert read_to_end(server.connect(head + chunks * 3)).startswith(b"HTTP/1.1 413")
    assert read_to_end(server.connect(b"nonsense\r\n\r\n")).startswith(b"HTTP/1.1 400")


def test_pipelined_requests_on_one_connection(server):
    requests = post_bytes({**BODY, "stream": True}) + b"HEAD / HTTP/1.1\r\n\r\n" + post_bytes({})
    answers = read_to_end(server.connect(requests + post_bytes(BODY, headers=CLOSE)))
    assert re.findall(rb"HTTP/1.1 (\d+)", answers) == [b"200", b"200", b"400", b"200"]
    assert answers.count(b"Hello") == 2
    assert b"<html" not in answers


def test_expect_continue_and_http_1_0(server):
    head, body = post_bytes(BODY, headers=CLOSE + "Expect: 100-continue\r\n").split(b"\r\n\r\n")
    connection = server.connect(head + b"\r\n\r\n")
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(body)
    assert b"Hello" in read_to_end(connection)
    old = post_bytes({**BODY, "stream": True}).replace(b"HTTP/1.1", b"HTTP/1.0")
    assert read_to_end(server.connect(old)).endswith(b"}\n\ndata: [DONE]\n\n")


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_frees_running_and_queued_work(endless, stream):
    server = endless("-parallel", 1)
    running = server.connect(post_bytes({**ENDLESS, "stream": stream}))
    wait_for_metric(server, "replies_running", 1)
    with server.connect(post_bytes({**ENDLESS, "stream": stream})):
        wait_for_metric(server, "replies_waiting", 1)
    wait_for_metric(server, "replies_cancelled_total", 1)
    running.close()
    wait_for_metric(server, "replies_cancelled_total", 2)
    usage = server.chat(max_tokens=1).json["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] == usage["prompt_tokens"] - 1


def test_a_queued_stream_has_heartbeats_and_a_full_queue_is_a_429(endless):
    server = endless("-parallel", 1, "-queue", 1, "-timeout", 2)
    with server.connect(post_bytes(ENDLESS)):
        wait_for_metric(server, "replies_running", 1)
        queued = server.connect(post_bytes({**BODY, "max_tokens": 1, "stream": True}))
        response = HTTPResponse(queued)
        response.begin()
        assert b": waiting\n" in response
        refused = server.chat(stream=True)
        assert "-queue" in refused.refusal(429)
        assert refused.headers["Retry-After"] == "1"
    with queued:
        assert b"tick" in response.read()


def test_stalled_clients_are_dropped(endless):
    server = endless("-timeout", 1)
    whole = post_bytes(BODY)
    stalled = [server.connect(part) for part in (b"", whole[:20], whole[:-5])]
    with server.connect(post_bytes({**ENDLESS, "stream": True, "logprobs": True})):
        assert server.chat(max_tokens=1).status == 200
        wait_for_metric(server, "replies_cancelled_total", 1)
    assert [read_to_end(connection) for connection in stalled] == [b""] * 3


def test_too_many_connections(serve):
    server = serve(["Hello"], "-connections", 3)
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(server.connect())
        assert "-connections" in server.chat().refusal(503)
    wait_for(lambda: server.chat().status == 200)


def test_sigterm_finishes_what_is_under_way(endless):
    server = endless("-parallel", 1)
    with server.connect(post_bytes(ENDLESS)):
        wait_for_metric(server, "replies_running", 1)
        idle = server.connect()
        queued = server.connect(post_bytes({**BODY, "max_tokens": 3}))
        wait_for_metric(server, "replies_waiting", 1)
        server.process.terminate()
        assert read_to_end(idle) == b""
    assert json.loads(read_to_end(queued).split(b"\r\n\r\n")[1])["usage"]["completion_tokens"] == 3
    assert server.process.wait(60) == 0


def test_a_second_signal_ends_it_at_once(endless):
    server = endless()
    with server.connect(post_bytes(ENDLESS)):
        wait_for_metric(server, "replies_running", 1)
        server.process.send_signal(signal.SIGINT)
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_while_the_model_loads_health_says_so_and_others_wait(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub, socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
        spare.close()
        # The download's first request holds the server up, until the stand-in for the hub answers.
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        words = [PROGRAM, "serve", "-model", "no/such", "-addr", f"127.0.0.1:{port}"]
        hub.settimeout(PATIENCE)
        with subprocess.Popen(words, env=variables | {"HOME": str(tmp_path)}) as process:
            try:
                with hub.accept()[0], socket.create_connection(("127.0.0.1", port)) as waiting:
                    waiting.sendall(b"GET /v1/models HTTP/1.0\r\n\r\n")
                    health = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
                    health.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                    assert re.match(rb"HTTP/1.1 503 .*loading", read_to_end(health), re.DOTALL)
                    assert not select.select([waiting], [], [], 0.1)[0]
                    process.terminate()
                    assert process.wait(PATIENCE) == -signal.SIGTERM
            finally:
                process.kill()
