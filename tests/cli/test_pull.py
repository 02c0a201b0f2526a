"""`pull` from a mock registry and a mock hub, and `ps` from a mock server."""

import json
import shutil
from datetime import UTC, datetime, timedelta, timezone

import pytest
from program import LLAMA, VISION, host, refusal
from stores import OLLAMA, Reply, blob, hub_reply, isolate, registry_reply, serving

WEIGHTS = blob(OLLAMA, "pirate/v1")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    return isolate(monkeypatch, tmp_path)


@pytest.fixture
def registry(monkeypatch):
    with serving(registry_reply) as mock:
        monkeypatch.setenv("TENSAI_REGISTRY", f"http://{mock.address}")
        yield mock


@pytest.fixture
def repository(monkeypatch):
    files = {}
    with serving(lambda path: hub_reply(path, files)) as mock:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{mock.address}")
        yield files


def problems():
    return {model["name"]: model["problem"] for model in host("list", "-json").json}


def test_run_pulls_a_tagged_name_once_and_uses_its_defaults(registry, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    assert "pirate would" in host("run", "-model", "pirate:v1", "-v", "Ahoy").err
    assert not any("Authorization" in headers for _, _, headers in registry.requests)
    assert not (tmp_path / "ollama").exists()
    registry.requests.clear()
    host("run", "-model", "pirate:v1", "Ahoy")
    assert registry.requests == []


def test_a_name_may_carry_a_host(registry, monkeypatch):
    monkeypatch.setenv("TENSAI_REGISTRY", "file:///nowhere")
    name = f"{registry.address}/someone/seer:1b"
    host("pull", f"http://{name}")
    host("pull", f"{registry.address}/library/gemma3")
    assert problems() == {f"{registry.address}/library/gemma3:latest": "", name: ""}
    host("run", "-model", name, "-image", VISION / "wide.png", "-n", 1, "a")


def test_a_layer_is_shared_and_removed_with_its_last_model(registry, cache):
    path = host("pull", "llama3").out
    registry.requests.clear()
    assert host("pull", "pirate:v1").out == path
    assert not any(WEIGHTS.name in path for _, path, _ in registry.requests)
    host("rm", "llama3")
    assert problems() == {"pirate:v1": ""}
    host("rm", "pirate:v1")
    assert list(cache.rglob("sha256*")) == []


def test_damaged_bytes_are_not_kept_and_a_pull_resumes(registry, cache):
    damaged = Reply(200, WEIGHTS.read_bytes()[:-1] + b"?")
    registry.answer = lambda path: damaged if WEIGHTS.name in path else registry_reply(path)
    assert "arrived damaged: its SHA-256" in host("pull", "pirate:v1", status=1).err
    assert WEIGHTS.name in problems()["pirate:v1"]

    (cache / ".ollama/blobs" / f"{WEIGHTS.name}.tmp").write_bytes(WEIGHTS.read_bytes()[:90_000])
    registry.answer = registry_reply
    registry.requests.clear()
    with open(host("pull", "pirate:v1").out.strip(), "rb") as pulled:
        assert pulled.read() == WEIGHTS.read_bytes()
    ranges = [headers["Range"] for _, path, headers in registry.requests if WEIGHTS.name in path]
    assert ranges == ["bytes=90000-"]


def test_a_pull_repairs_a_model_without_writing_to_ollamas_store(registry, tmp_path):
    store = shutil.copytree(OLLAMA, tmp_path / "ollama")
    blob(store, "pirate/v1").unlink()
    host("pull", "pirate:v1")
    host("plan", "-model", "pirate:v1")
    assert not blob(store, "pirate/v1").exists()


def test_a_model_that_would_not_load_is_refused_and_leaves_nothing(registry, cache):
    other = Reply(200, WEIGHTS.read_bytes().replace(b"llama", b"guana"))
    registry.answer = lambda path: other if WEIGHTS.name in path else registry_reply(path)
    assert "no plugin runs the architecture 'guana'" in refusal("pull", "pirate:v1")
    assert (problems(), list(cache.rglob("sha256*"))) == ({}, [])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(404), "no model absent:1b"),
        (Reply(401), "misspelled or private"),
        (Reply(200, b"<html>"), "absent:1b"),
        (
            Reply(200, b'{"layers": [{"mediaType": "model", "size": 1, "digest": "../a"}]}'),
            "digest",
        ),
    ],
)
def test_a_registrys_refusal_is_explained(registry, reply, message):
    registry.answer = lambda _: reply
    assert message in refusal("pull", "absent:1b")
    assert problems() == {}


def test_nothing_is_asked_when_offline_or_for_a_bare_word(registry, monkeypatch):
    assert "there is no model" in refusal("plan", "-model", "llama3")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in refusal("pull", "pirate:v1")
    assert registry.requests == []


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("org/repo", "m-Q4_K_M.gguf"),
        ("hf.co/org/repo:latest", "m-Q4_K_M.gguf"),
        ("org/repo:q8_0", "Q8_0/m-Q8_0.gguf"),
        ("hf.co/org/repo:F16", "m.f16.gguf"),
        ("https://huggingface.co/org/repo/blob/main/m-BF16.gguf", "m-BF16.gguf"),
        ("https://hf.co/org/repo/resolve/main/m-BF16.gguf?download=true", "m-BF16.gguf"),
    ],
)
def test_a_gguf_is_chosen_from_its_repository(repository, cache, name, file):
    names = ("m-BF16.gguf", "m.f16.gguf", "m-Q4_K_M.gguf", "Q8_0/m-Q8_0.gguf")
    repository |= dict.fromkeys(names, LLAMA / "model.gguf") | {
        "config.json": LLAMA / "config.json"
    }
    assert host("pull", name).out == f"{cache}/org/repo/{file}\n"
    repository.clear()
    host("plan", "-model", name)
    assert problems() == {f"org/repo/{file}": ""}


def test_a_choice_that_is_unclear_gets_a_list(repository):
    repository |= dict.fromkeys(("m-Q2_K.gguf", "m-Q6_K.gguf"), LLAMA / "model.gguf")
    for name in ("org/repo", "org/repo:Q5_K_M"):
        assert "name one of org/repo/m-Q2_K.gguf, org/repo/m-Q6_K.gguf" in refusal("pull", name)


@pytest.mark.parametrize("name", ["org/repo", "org/repo/seer-Q8_0.gguf"])
def test_a_gguf_comes_with_its_projector(repository, name):
    repository["seer-Q8_0.gguf"] = VISION / "model.gguf"
    repository["mmproj-F16.gguf"] = VISION / "mmproj-model.gguf"
    host("run", "-model", name, "-image", VISION / "wide.png", "-n", 1, "a")


def test_ps(monkeypatch):
    soon = datetime.now(UTC).astimezone(timezone(timedelta(hours=-7))) + timedelta(minutes=60)
    models = [
        {"name": "a:1b", "size": 2 << 30, "size_vram": 1 << 30, "expires_at": soon.isoformat()},
        {
            "name": "b\x1b",
            "size": 1 << 20,
            "context_length": 8,
            "expires_at": "2318-01-01T00:00:00Z",
        },
    ]
    with serving(lambda _: Reply(200, json.dumps({"models": models}).encode())) as server:
        monkeypatch.setenv("TENSAI_ADDR", server.address)
        monkeypatch.setenv("TENSAI_API_KEY", "key")
        monkeypatch.setenv("HF_TOKEN", "hf_secret")
        first, second = (line.split() for line in host("ps").out.splitlines())
        assert first[:5] == ["a:1b", "2.0", "GiB", "50%", "GPU"]
        assert second == ["b?", "1.0", "MiB", "CPU", "8", "tokens", "stays"]
        assert 0 < host("ps", "-json").json[0]["seconds_left"] <= 3600
        _, path, headers = server.requests[0]
        assert (path, headers["Authorization"]) == ("/api/ps", "Bearer key")

        for reply, message in ((Reply(401), "TENSAI_API_KEY"), (Reply(200, b"{}"), "no list")):
            server.answer = lambda _, reply=reply: reply
            assert message in refusal("ps")
        monkeypatch.setenv("TENSAI_ADDR", "file:///nowhere")
        assert "no list" in refusal("ps", "-addr", server.address)
