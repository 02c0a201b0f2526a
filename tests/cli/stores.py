"""Empty stores, and servers on loopback that stand in for a registry and for the hub."""

import contextlib
import hashlib
import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from program import FIXTURES

# Ollama made it. See make_ollama_store.py.
OLLAMA = FIXTURES.with_name("ollama")
LIBRARY = "manifests/registry.ollama.ai/library"


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Mock:
    answer: Callable[[str], Reply]
    address: str = ""
    requests: list[tuple[str, str, Message]] = field(default_factory=list)


def isolate(monkeypatch: pytest.MonkeyPatch, folder: Path) -> Path:
    """Gives the program a home with no models and nowhere to download from. Returns its cache."""
    for name in ("HF_HOME", "LLAMA_CACHE", "TENSAI_MODEL", "HF_HUB_OFFLINE", "TENSAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(folder / "home"))
    monkeypatch.setenv("OLLAMA_MODELS", str(folder / "ollama"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(folder / "cache/huggingface/hub"))
    monkeypatch.setenv("HF_ENDPOINT", "file:///nowhere")
    monkeypatch.setenv("TENSAI_REGISTRY", "file:///nowhere")
    monkeypatch.setenv("no_proxy", "*")
    cache = folder / "cache/tensai"
    cache.mkdir(parents=True)
    return cache


@contextlib.contextmanager
def serving(answer: Callable[[str], Reply]) -> Iterator[Mock]:
    mock = Mock(answer)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            mock.requests.append((self.command, self.path, self.headers))
            reply = mock.answer(self.path)
            if reply.status == 200 and (wanted := self.headers["Range"]):
                start, size = int(wanted.removeprefix("bytes=").split("-")[0]), len(reply.body)
                rest = {"Content-Range": f"bytes {start}-{size - 1}/{size}"}
                reply = Reply(206, reply.body[start:], reply.headers | rest)
            self.send_response(reply.status)
            for name, value in (reply.headers | {"Content-Length": str(len(reply.body))}).items():
                self.send_header(name, value)
            self.end_headers()
            # The program hangs up once it has a GGUF's header.
            with contextlib.suppress(ConnectionError):
                self.wfile.write(reply.body if self.command == "GET" else b"")

        def do_HEAD(self) -> None:
            self.do_GET()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        mock.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield mock
        finally:
            server.shutdown()


def registry_reply(path: str, store: Path = OLLAMA) -> Reply:
    """A store as a registry serves it. Blobs come by a redirect, with an ETag of their own."""
    match path.split("/")[1:]:
        case ["v2", owner, model, "manifests", tag]:
            file = store / "manifests/registry.ollama.ai" / owner / model / tag
        case ["v2", _, _, "blobs", digest] if ":" in digest:
            return Reply(307, headers={"Location": "/storage/" + digest.replace(":", "-")})
        case ["storage", name]:
            file = store / "blobs" / name
        case _:
            return Reply(404)
    return Reply(200, file.read_bytes(), {"ETag": '"stored"'}) if file.is_file() else Reply(404)


def hub_reply(path: str, files: dict[str, Path]) -> Reply:
    """The repository org/repo."""
    if path == "/api/models/org/repo":
        return Reply(
            200, json.dumps({"siblings": [{"rfilename": name} for name in files]}).encode()
        )
    file = files.get(path.removeprefix("/org/repo/resolve/main/"))
    if file is None:
        return Reply(404)
    return Reply(200, file.read_bytes(), {"ETag": hashlib.sha256(file.read_bytes()).hexdigest()})


def blob(store: Path, name: str, kind: str = "model") -> Path:
    """Of the library's model `name`, which is model/tag."""
    layers = json.loads((store / LIBRARY / name).read_text())["layers"]
    (digest,) = (layer["digest"] for layer in layers if layer["mediaType"].endswith(kind))
    return store / "blobs" / str(digest).replace(":", "-")
