"""Access, limits on size, and HTTP as ordinary clients speak it."""

import gzip
import json
import re
import select
import shutil
import socket
from urllib.parse import quote

import pytest
from program import LLAMA, refusal
from server import CHAT, post_bytes, read_to_end, user

CLOSE = "Connection: close\r\n"
BODY = {"messages": user("hi")}
ROUTES = [("GET", "/v1/models"), ("GET", "/metrics"), ("GET", "/nothing"), ("POST", CHAT)]
ROUTES += [("POST", path) for path in ("/v1/completions", "/v1/embeddings", "/tokenize")]
ROUTES += [("POST", path) for path in ("/v1/responses", "/v1/systemone", "/v1/rerank")]


@pytest.fixture(scope="module")
def server(serve_for_all):
    flags = ["-allow-host", "box.test", "-allow-origin", "https://app.test/", "-max-body", "64K"]
    return serve_for_all(["Hello"], *flags)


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
    for body in BODY, {**BODY, "stream": True}, {}, b" " * 100_000:
        headers = server.request("POST", CHAT, body, origin).headers
        assert headers["Access-Control-Allow-Origin"] == "https://app.test"


def test_addresses_and_keys_that_are_refused(server, monkeypatch):
    start = ("serve", "-model", LLAMA)
    assert "-no-auth" in refusal(*start, "-addr", "0.0.0.0:0")
    assert "HOST:PORT" in refusal(*start, "-addr", "8080", status=2)
    monkeypatch.setenv("TENSAI_ADDR", f"127.0.0.1:{server.port}")
    assert "in use" in refusal(*start)
    assert "-api-key" in refusal(*start, "-api-key", "", status=2)
    assert "64M" in refusal(*start, "-max-body", "65M", status=2)
    monkeypatch.setenv("TENSAI_API_KEY", "secret\r")
    assert "control character" in refusal(*start, status=2)


def test_unknown_paths_and_methods(server):
    assert "/v1" in server.request("POST", "/chat/completions", BODY).refusal(404)
    assert "without" in server.request("POST", "/v1/v1/messages", BODY).refusal(404)
    assert "Ollama's without" in server.request("GET", "/v1/api/tags").refusal(404)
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


@pytest.mark.parametrize("ascii_only", [False, True])
def test_a_body_gives_one_result_however_it_is_saved_and_sent(server, ascii_only):
    body = {"content": "日本語\r\n😀"}
    expected = server.request("POST", "/tokenize", body).json
    assert expected["count"] == len(body["content"].encode())
    text = json.dumps(body, indent=1, ensure_ascii=ascii_only)
    saved = ("\ufeff" + text.replace("\n", "\r\n") + "\r\n").encode()
    as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.request("POST", "/tokenize", saved, as_curl).json == expected
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in saved) + b"0\r\n\r\n"
    chunked = {"Transfer-Encoding": "chunked", "Expect": "100-continue"}
    assert server.request("POST", "/tokenize", chunks, chunked).json == expected


def test_a_body_that_is_not_plain_utf_8_is_told_so(server):
    text = '{"content": "é"}'
    for encoding in "utf-16", "utf-16-le", "cp1252":
        assert "UTF-8" in server.request("POST", "/tokenize", text.encode(encoding)).refusal(400)
    packed = gzip.compress(text.encode()), {"Content-Encoding": "gzip"}
    assert "uncompressed" in server.request("POST", "/tokenize", *packed).refusal(415)


def test_a_bad_byte_that_an_error_repeats_is_replaced(server):
    assert "a\ufffd" in server.request("GET", "/", headers={"Host": "a\xff"}).refusal(403)
    assert "a\ufffd" in server.request("GET", "/v1/models/a%FF").refusal(404)


def test_a_model_is_found_by_each_of_its_names(serve, tmp_path):
    name = "mon modèle"
    server = serve(shutil.copytree(LLAMA, tmp_path / name), "-alias", "org/other")
    for path in quote(name), "tensai", "org%2fother", "org/other":
        assert server.request("GET", f"/v1/models/{path}").json["id"] == name
    assert name in server.request("GET", "/v1/models/100%").refusal(404)


def test_no_url_of_a_request_is_fetched(server):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        url = f"http://127.0.0.1:{mock.getsockname()[1]}/a"
        image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
        assert "image_url" in server.chat(messages=image).refusal(400)
        schema = {"type": "json_schema", "json_schema": {"schema": {"$ref": url}}}
        assert "$ref" in server.chat(response_format=schema).refusal(400)
        assert server.chat(model=url).refusal(404)
        assert not select.select([mock], [], [], 0)[0]
