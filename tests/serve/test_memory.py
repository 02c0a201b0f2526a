"""Large requests neither exhaust the server nor hold up small ones."""

import json
import os

import pytest
from program import FIXTURES, LLAMA, NO_END
from server import CHAT, post_bytes, read_to_end, user, wait_for

SMALL_BUDGET = ("-max-body", "1M", "-request-memory", "2M")
LOGPROBS = {"logprobs": True, "top_logprobs": 20, "temperature": 1, **NO_END}


def head_for(size):
    return f"POST /tokenize HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n".encode()


def test_large_bodies_share_a_budget_that_small_ones_do_not_need(serve):
    server, large = serve(LLAMA, *SMALL_BUDGET), {"content": "a", "padding": " " * 900_000}

    def status_of_large():
        return server.request("POST", "/tokenize", large).status

    with server.connect() as first, server.connect() as second:
        for upload in first, second:
            upload.sendall(head_for(800_000).replace(b"Host", b"Expect: 100-continue\r\nHost"))
            assert upload.recv(100).startswith(b"HTTP/1.1 100")
        refused = server.request("POST", "/tokenize", large)
        assert "-request-memory" in refused.refusal(503)
        assert refused.headers["Retry-After"]
        assert server.chat(max_tokens=1).status == 200
    for _ in range(4):
        wait_for(lambda: status_of_large() == 200)


def test_a_body_in_chunks_needs_the_budget_too(serve):
    server = serve(LLAMA, *SMALL_BUDGET)
    with server.connect() as first, server.connect() as second:
        for upload in first, second:
            upload.sendall(head_for(1_000_000).replace(b"Host", b"Expect: 100-continue\r\nHost"))
            assert upload.recv(100).startswith(b"HTTP/1.1 100")
        head = b"POST /tokenize HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
        chunk = b"8000\r\n" + b" " * 0x8000 + b"\r\n"
        assert read_to_end(server.connect(head + chunk * 20)).startswith(b"HTTP/1.1 503")


def test_a_response_that_outgrows_the_budget_is_refused_and_can_be_streamed(serve):
    server = serve(LLAMA, *SMALL_BUDGET)
    assert "stream it" in server.chat(n=8, max_tokens=30, **LOGPROBS).refusal(400)
    server.wait_for_metric("replies_running", 0)
    events = server.chat(n=2, max_tokens=60, stream=True, **LOGPROBS).events
    assert sum(1 for event in events if event["choices"][0]["logprobs"]) == 120
    assert server.chat(max_tokens=60, **LOGPROBS).status == 200


def test_too_many_vectors_are_refused_before_they_are_computed(serve):
    server = serve(FIXTURES / "bert", *SMALL_BUDGET, "-pooling", "mean")
    assert server.request("POST", "/v1/embeddings", {"input": ["a"] * 16_000}).refusal(400)
    assert server.metric("embedded_tokens_total") == 0
    assert server.request("POST", "/v1/embeddings", {"input": ["a"] * 100}).status == 200


@pytest.mark.parametrize("path", [CHAT, "/v1/completions", "/v1/messages"])
def test_a_hopeless_prompt_is_not_counted_to_its_end(serve, path):
    server, text = serve(LLAMA, "-ctx", 128), "é word " * 100_000
    body = {"prompt": text} if path == "/v1/completions" else {"messages": user(text)}
    reply = server.request("POST", path, body)
    assert (reply.status, "far" in reply.json["error"]["message"]) == (400, True)
    counted = server.request("POST", "/v1/messages/count_tokens", {"messages": user(text)})
    assert counted.json["input_tokens"] > 100_000


def test_a_long_text_of_few_tokens_is_not_hopeless(serve):
    piece = "x" * 1000
    server = serve(["Fine.", None, piece], "-ctx", 256)
    assert server.chat(piece * 200).json["choices"][0]["message"]["content"] == "Fine."


def test_all_models_compute_on_one_pool(serve):
    def threads(count):
        encoders = ["-embed", FIXTURES / "bert", "-rerank", FIXTURES / "bert-scores"]
        server = serve(LLAMA, *encoders, "-pooling", "mean", "-threads", count)
        chats = [
            server.connect(post_bytes(chat, headers="Connection: close\r\n")) for _ in range(3)
        ]
        vectors = [server.request("POST", "/v1/embeddings", texts).json["data"] for _ in range(5)]
        replies = [json.loads(read_to_end(each).split(b"\r\n\r\n")[1])["choices"] for each in chats]
        return len(os.listdir(f"/proc/{server.process.pid}/task")), vectors, replies

    chat = {"messages": user("hi"), "max_tokens": 100, **NO_END}
    texts = {"input": ["one text", "and another"] * 20}
    (few, *alone), (more, *together) = threads(1), threads(4)
    assert more - few == 3
    assert together == alone
