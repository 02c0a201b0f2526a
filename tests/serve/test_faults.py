"""Clients that stall or go away, too many of them, and signals."""

import json
import os
import re
import resource
import select
import signal
import socket
import subprocess
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest
from program import LLAMA, PROGRAM
from server import PATIENCE, SANITIZER_REPORT, free_port, post_bytes, read_to_end, user, wait_for

BODY = {"messages": user("hi")}
ENDLESS = {**BODY, "max_tokens": 10**9}


@pytest.fixture
def endless(serve):
    """Starts a server whose replies end only when they are cut."""
    return lambda *flags: serve(["tick" * 250], "-ctx", 10**6, *flags, repeats=True)


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_frees_running_and_queued_work(endless, stream):
    server = endless("-parallel", 1)
    running = server.connect(post_bytes({**ENDLESS, "stream": stream}))
    server.wait_for_metric("replies_running", 1)
    with server.connect(post_bytes({**ENDLESS, "stream": stream})):
        server.wait_for_metric("replies_waiting", 1)
    server.wait_for_metric("replies_cancelled_total", 1)
    running.close()
    server.wait_for_metric("replies_cancelled_total", 2)
    usage = server.chat(max_tokens=1).json["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] == usage["prompt_tokens"] - 1


def test_a_queued_stream_has_heartbeats_and_a_full_queue_is_a_429(endless):
    server = endless("-parallel", 1, "-queue", 1, "-timeout", 2)
    with server.connect(post_bytes(ENDLESS)):
        server.wait_for_metric("replies_running", 1)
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
        server.wait_for_metric("replies_cancelled_total", 1)
    assert [read_to_end(connection) for connection in stalled] == [b""] * 3


def test_too_many_connections(serve):
    server = serve(["Hello"], "-connections", 3)
    head = post_bytes(BODY, headers="Expect: 100-continue\r\n")[:-5]
    with ExitStack() as stack:
        for _ in range(3):
            assert b"Continue" in stack.enter_context(server.connect(head)).recv(100)
        assert "-connections" in server.chat().refusal(503)
    wait_for(lambda: server.chat().status == 200)


def test_idle_connections_make_way_for_a_request(serve):
    server = serve(["Hello"], "-connections", 3, "-timeout", 10 * PATIENCE)
    with ExitStack() as stack:
        for _ in range(80):
            stack.enter_context(server.connect())
        wait_for(lambda: server.chat().status == 200)


def test_running_out_of_file_descriptors(serve):
    server = serve(["Hello"], "-timeout", 10 * PATIENCE)
    pid = server.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    few = len(os.listdir(f"/proc/{pid}/fd")) + 8
    with ExitStack() as stack:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (few, usual[1]))
        stack.callback(resource.prlimit, pid, resource.RLIMIT_NOFILE, usual)
        for _ in range(12):
            stack.enter_context(server.connect())
        assert "Hello" in server.chat().text


def test_a_low_limit_on_descriptors_is_raised_to_fit_the_connections(serve):
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, usual[1]))
    try:
        server = serve(["Hello"], "-connections", 300)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)[0] > 300


def test_it_serves_on_when_nobody_reads_its_output():
    port = free_port()
    words = [PROGRAM, "serve", "-model", LLAMA, "-addr", f"127.0.0.1:{port}", "-n", "2", "-v"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            assert any(line.startswith(b"serving ") for line in process.stdout)
            process.stdout.close()
            connection = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
            connection.sendall(post_bytes(BODY, headers="Connection: close\r\n"))
            assert read_to_end(connection).startswith(b"HTTP/1.1 200")
        finally:
            process.terminate()
    assert process.returncode == 0


def test_sigterm_lets_a_stream_run_to_its_end(endless):
    server = endless()
    # More than the sockets hold, so it is still under way.
    long = {**BODY, "max_tokens": 2000, "stream": True, "logprobs": True}
    connection, idle = (
        server.connect(post_bytes(long)),
        server.connect(b"GET /health HTTP/1.1\r\n\r\n"),
    )
    assert connection.recv(12) == idle.recv(12) == b"HTTP/1.1 200"
    server.process.terminate()
    read_to_end(idle)
    assert read_to_end(connection).endswith(b"data: [DONE]\n\n\r\n0\r\n\r\n")
    assert server.process.wait(PATIENCE) == 0


def test_sigterm_finishes_what_is_under_way(endless):
    server = endless("-parallel", 1)
    with server.connect(post_bytes(ENDLESS)):
        server.wait_for_metric("replies_running", 1)
        idle = server.connect()
        queued = server.connect(post_bytes({**BODY, "max_tokens": 3}))
        server.wait_for_metric("replies_waiting", 1)
        server.process.terminate()
        assert read_to_end(idle) == b""
    assert json.loads(read_to_end(queued).split(b"\r\n\r\n")[1])["usage"]["completion_tokens"] == 3
    assert server.process.wait(60) == 0


def test_a_second_signal_ends_it_at_once(endless):
    server = endless()
    with server.connect(post_bytes(ENDLESS)):
        server.wait_for_metric("replies_running", 1)
        server.process.send_signal(signal.SIGINT)
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_while_the_model_loads_health_says_so_and_others_wait(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        port = free_port()
        # The download's first request holds the server up, until the stand-in for the hub answers.
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        words = [PROGRAM, "serve", "-model", "no/such", "-addr", f"127.0.0.1:{port}"]
        hub.settimeout(PATIENCE)
        variables["HOME"] = str(tmp_path)
        with subprocess.Popen(words, env=variables, stderr=subprocess.PIPE, text=True) as process:
            try:
                with hub.accept()[0], socket.create_connection(("127.0.0.1", port)) as waiting:
                    waiting.sendall(b"GET /v1/models HTTP/1.0\r\n\r\n")
                    health = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
                    health.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                    assert re.match(rb"HTTP/1.1 503 .*loading", read_to_end(health), re.DOTALL)
                    assert not select.select([waiting], [], [], 0.1)[0]
                    process.terminate()
                    assert process.wait(PATIENCE) == -signal.SIGTERM
                    assert not SANITIZER_REPORT.search(process.stderr.read())
            finally:
                process.kill()
