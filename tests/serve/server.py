"""Starts `tensai-host serve` on a free loopback port, and talks to it without a client library."""

import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from typing import Any

CHAT = "/v1/chat/completions"
PATIENCE = 120  # seconds
SANITIZER_REPORT = re.compile(r"\w+Sanitizer|runtime error: ")


def wait_for(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def user(text: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": text}]


def post_bytes(body: object, path: str = CHAT, headers: str = "") -> bytes:
    data = json.dumps(body).encode()
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len(data)}\r\n\r\n"
    )
    return head.encode() + data


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return int(spare.getsockname()[1])


def read_to_end(connection: socket.socket) -> bytes:
    with connection, connection.makefile("rb") as stream:
        return stream.read()


@dataclass(frozen=True)
class Response:
    status: int
    headers: HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)

    @property
    def events(self) -> list[Any]:
        *data, last = [line[6:] for line in self.text.split("\n") if line.startswith("data: ")]
        assert last == "[DONE]"
        return [json.loads(each) for each in data]

    @property
    def named_events(self) -> list[Any]:
        pairs = re.findall(r"event: (.*)\ndata: (.*)\n\n", self.text)
        events = [json.loads(data) for _, data in pairs]
        assert [name for name, _ in pairs] == [event["type"] for event in events]
        return events

    def refusal(self, status: int) -> str:
        """The message of an error in OpenAI's shape."""
        assert self.status == status, self.text
        assert set(self.json["error"]) == {"message", "type", "param", "code"}
        return str(self.json["error"]["message"])


class Server:
    def __init__(self, folder: Path, model: object, *flags: object) -> None:
        self.log = folder / "stderr"
        words = [os.environ["TENSAI_HOST"], "serve", "-addr", "127.0.0.1:0", "-threads", 1]
        words += [] if model is None else ["-model", model]
        with self.log.open("w") as log:
            self.process = subprocess.Popen([str(word) for word in (*words, *flags)], stderr=log)
        self.port = int(wait_for(self._announcement)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def _announcement(self) -> re.Match[str] | None:
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"^serving .* at http://127.0.0.1:(\d+)\n", self.log.read_text(), re.M)

    def stop(self) -> None:
        self.process.terminate()
        try:
            status, log = self.process.wait(PATIENCE), self.log.read_text()
            assert not (report := SANITIZER_REPORT.search(log)), log[report.start() :][:20_000]
            assert status == 0, log[-2000:]
        finally:
            self.process.kill()

    def request(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, data, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read().decode())

    def chat(self, text: str = "hi", **fields: object) -> Response:
        return self.request("POST", CHAT, {"messages": user(text), **fields})

    def wait_for_metric(self, name: str, value: int) -> None:
        wait_for(lambda: self.metric(name) == value)

    def connect(self, data: bytes = b"") -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)
        connection.sendall(data)
        return connection

    def metric(self, name: str) -> int:
        (value,) = re.findall(rf"^tensai_{name} (\d+)$", self.request("GET", "/metrics").text, re.M)
        return int(value)


def last_prompt(server: Server) -> str:
    """From the log of a server that runs with -v."""
    return server.log.read_text().rsplit("messages; tools: ", 1)[1]
