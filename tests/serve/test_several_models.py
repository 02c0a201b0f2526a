"""Models that load on demand, share the memory and leave again."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from models import copy_llama, zero_llama
from program import FIXTURES, LLAMA, NO_END, host, refusal
from server import CHAT, post_bytes, user, wait_for
from stores import OLLAMA, blob, hub_reply, isolate, serving

FOUR = ["llama", "mistral", "qwen2", "qwen3"]
ADAPTERS = FIXTURES.with_name("adapters")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    folder = isolate(monkeypatch, tmp_path)
    for name in [*FOUR, "bert"]:
        shutil.copytree(
            FIXTURES / name, folder / "org" / name, ignore=shutil.ignore_patterns("*.gguf")
        )
    return folder


def reply(server, model, text="hi", **fields):
    response = server.chat(text, **{"model": model, "max_tokens": 12, **fields})
    assert response.status == 200, response.text
    return response.json["choices"][0]["message"]["content"]


def alone(model, text="hi", *flags):
    return host("run", "-model", model, "-n", 12, "-json", *flags, text).json["content"]


def loaded(server):
    models = server.request("GET", "/api/ps").json["models"]
    return {model["name"].removesuffix(":latest"): model for model in models}


def listed(server):
    return {model["id"]: model for model in server.request("GET", "/v1/models").json["data"]}


def test_a_request_picks_a_cached_or_a_named_model(serve):
    server = serve(FIXTURES / "gemma3", "-model", FIXTURES / "smollm3")
    models = listed(server)
    assert list(models) == ["gemma3", "smollm3", "org/bert", *(f"org/{name}" for name in FOUR)]
    assert [name for name in models if models[name]["loaded"]] == ["gemma3", "smollm3"]
    assert models["org/bert"]["kind"] == "embedding"
    assert reply(server, None) == alone(FIXTURES / "gemma3")
    assert reply(server, "smollm3") == alone(FIXTURES / "smollm3")
    for name in "org/qwen2", "qwen2", "org/qwen2:latest":
        assert reply(server, name) == alone(FIXTURES / "qwen2")
    assert server.chat(model="qwen2", max_tokens=1).json["model"] == "org/qwen2"
    assert server.request("POST", "/v1/embeddings", {"model": "bert", "input": "a"}).status == 200
    assert list(loaded(server)) == ["gemma3", "smollm3", "org/qwen2", "org/bert"]
    assert server.metric("model_loads_total") == 4


def test_sixteen_clients_share_room_for_two_models(serve):
    roomy = serve(None)
    texts = [f"question {number} " * (1 + number) for number in range(4)]
    expected = {(name, text): alone(FIXTURES / name, text) for name in FOUR for text in texts}
    assert len(set(expected.values())) > len(texts)
    for name in FOUR:
        reply(roomy, name)
    sizes = sorted(model["size"] for model in loaded(roomy).values())
    limit = sizes[-1] + sizes[-2]
    assert limit < sum(sizes)
    server = serve(None, "-memory", limit)

    def client(seed):
        for case in random.Random(seed).choices(list(expected), k=8):
            assert reply(server, *case) == expected[case]
            assert sum(model["size"] for model in loaded(server).values()) <= limit

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(client, range(16)))
    assert server.metric("model_loads_total") > len(FOUR)
    assert server.metric("generated_tokens_total") > 16 * 8


def test_the_idle_model_that_was_used_longest_ago_leaves(serve, cache):
    for name in "abc":
        shutil.copy(LLAMA / "model.gguf", cache / f"{name}.gguf")
    roomy = serve(None)
    reply(roomy, "a")
    (model,) = loaded(roomy).values()
    server = serve(None, "-memory", model["size"] * 5 // 2)
    for name in "abac":
        reply(server, name)
    assert [name[0] for name in loaded(server)] == ["a", "c"]


def test_a_model_that_could_never_fit_unloads_no_other(serve, cache, tmp_path):
    zero_llama(tmp_path, feed_forward=4096)[0].rename(cache / "org/large")
    server = serve(None, "-memory", "1M", "-ctx", 128)
    reply(server, "llama")
    assert "weights need" in server.chat(model="org/large").refusal(500)
    assert list(loaded(server)) == ["org/llama"]


def test_keep_alive(serve):
    server = serve(LLAMA, "-keep-alive", "50ms")
    reply(server, "qwen2")
    wait_for(lambda: list(loaded(server)) == ["llama"])

    def seconds_left(keep_alive):
        server.request("POST", "/api/chat", {"model": "qwen3", "keep_alive": keep_alive})
        expiry = datetime.fromisoformat(loaded(server)["org/qwen3"]["expires_at"])
        return (expiry - datetime.now(UTC)).total_seconds()

    for given, seconds in ("1h30m", 5400), (7200, 7200), ("2.5h", 9000), ("36000", 36000):
        assert seconds_left(given) == pytest.approx(seconds, abs=600)
    assert min(seconds_left(-1), seconds_left("-1m")) > 50 * 365 * 86400
    for bad in "", "5x", "m", "1h30", "1e9s", "1.2.3s", True:
        assert server.request("POST", "/api/chat", {"keep_alive": bad}).status == 400
    assert "-keep-alive" in refusal("serve", "-keep-alive", "soon", status=2)


def test_a_reply_outlasts_its_models_keep_alive(serve):
    server = serve(None, "-keep-alive", 0)
    assert (
        server.chat(model="llama", max_tokens=1500, **NO_END).json["usage"]["completion_tokens"]
        == 1500
    )
    wait_for(lambda: not loaded(server))
    assert server.metric("reserved_bytes") == 0
    assert server.metric("generated_tokens_total") == 1500


def test_a_client_can_name_no_path(serve, cache, tmp_path, monkeypatch):
    outside = copy_llama(tmp_path / "outside")
    monkeypatch.chdir(outside.parent)
    server = serve(None)
    for name in outside, outside.name, f"../../outside/{outside.name}", cache / "org/llama":
        assert "not served" in server.chat(model=str(name)).refusal(404)
        assert server.request("POST", "/api/show", {"model": str(name)}).status == 404
        assert server.request("DELETE", "/api/delete", {"model": str(name)}).status == 404
        assert (
            server.request("POST", "/api/pull", {"model": str(name), "stream": False}).status != 200
        )
    assert not loaded(server)


def test_one_models_fault_takes_no_other_down(serve, cache):
    weights = cache / "org/qwen2/model-00002-of-00003.safetensors"
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-100])
    server = serve(LLAMA)
    message = server.chat(model="qwen2").refusal(500)
    assert f"qwen2/{weights.name}" in message
    assert str(cache) not in message
    assert "org/qwen2" not in listed(server)
    assert "encoder" in server.chat(model="bert").refusal(400)
    assert "cannot embed" in server.request(
        "POST", "/v1/embeddings", {"model": "qwen3", "input": "a"}
    ).refusal(400)

    weights.write_bytes(whole)
    assert reply(server, "qwen2") == alone(FIXTURES / "qwen2")
    weights.write_bytes(b"")
    wait_for(lambda: list(loaded(server)) == ["llama"])
    assert server.request("GET", "/health").status == 200
    assert reply(server, None) == alone(LLAMA)


def test_a_client_that_hangs_up_leaves_its_model_idle(serve):
    server = serve(None, "-keep-alive", 0)
    for name in FOUR:
        server.connect(post_bytes({"model": name, "messages": user("hi"), **NO_END})).close()
    reply(server, "llama")
    server.wait_for_metric("reserved_bytes", 0)


def test_aliases_mean_the_first_model(serve):
    assert reply(serve(LLAMA, "-alias", "qwen2"), "qwen2") == alone(LLAMA)
    server = serve(LLAMA, "-model", FIXTURES / "qwen3", "-alias", "*")
    assert list(listed(server)) == ["llama", "qwen3"]
    assert reply(server, "org/qwen2") == reply(server, "anything") == alone(LLAMA)
    assert reply(server, "qwen3") == alone(FIXTURES / "qwen3")
    assert "two models" in refusal(
        "serve", "-addr", "127.0.0.1:0", "-model", LLAMA, "-model", LLAMA
    )


def test_ctx_is_a_cached_models_upper_bound(serve, cache):
    shutil.copy(FIXTURES / "gpt2/model.gguf", cache / "gpt2.gguf")
    server = serve(None, "-ctx", 100_000)
    assert server.request("POST", "/v1/completions", {"model": "gpt2", "prompt": "a"}).status == 200
    (model,) = loaded(server).values()
    assert model["context_length"] == model["details"]["context_length"]


def test_the_default_model_is_downloaded_when_it_is_first_asked_for(serve, monkeypatch):
    files = {file.name: file for file in LLAMA.iterdir()}
    with serving(
        lambda path: hub_reply(path.replace("Qwen/Qwen2.5-0.5B-Instruct", "org/repo"), files)
    ) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{hub.address}")
        server = serve(None)
        reply(server, "qwen2")
        assert server.chat(model="org/repo").refusal(404)
        assert hub.requests == []
        assert reply(server, None) == alone(LLAMA)
    assert next(iter(listed(server))) == "Qwen/Qwen2.5-0.5B-Instruct"


def test_models_of_ollamas_store_share_their_weights_and_keep_their_defaults(serve, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(OLLAMA))
    server = serve(None)
    pirate = server.chat(model="pirate:v1").json["choices"][0]["message"]["content"]
    assert pirate == host("run", "-model", "pirate:v1", "-json", "hi").json["content"]
    assert reply(server, "llama3") == alone(blob(OLLAMA, "llama3/latest"))
    assert server.metric("model_loads_total") == 1


def test_each_adapter_is_a_model_and_they_share_a_batch(serve):
    adapters = {"llama-ends": ADAPTERS / "llama-ends", "adapter": ADAPTERS / "llama/adapter.gguf"}
    server = serve(LLAMA, *(word for path in adapters.values() for word in ("-lora", path)))
    expected = {name: alone(LLAMA, "hi", "-lora", path) for name, path in adapters.items()}
    expected = {"llama": alone(LLAMA)} | expected
    assert len(set(expected.values())) == len(expected)
    assert list(listed(server))[:3] == list(expected)
    names = list(expected) * 4
    with ThreadPoolExecutor(len(names)) as pool:
        assert list(pool.map(lambda name: reply(server, name), names)) == [
            expected[name] for name in names
        ]
    assert server.metric("model_loads_total") == 1


@pytest.mark.parametrize("stores_chats", [False, True])
def test_a_system_prompt_outlives_the_server(serve, monkeypatch, stores_chats):
    monkeypatch.delenv("TENSAI_PREFIX_GIB")
    system = " ".join(f"rule {number}" for number in range(90))
    messages = [{"role": "system", "content": system}, *user("a private matter " * 20)]
    flags = ["-store-chats"] * stores_chats

    def ask_anew(**fields):
        server = serve(LLAMA, *flags)
        body = {"messages": messages, "max_tokens": 8, "logprobs": True, **fields}
        answer = server.request("POST", CHAT, body).json
        server.stop()
        return answer["choices"], answer["usage"]["prompt_tokens_details"]["cached_tokens"]

    system_tokens = len(host("tokenize", "-model", LLAMA, system).json)
    first, cached = ask_anew()
    assert cached == 0
    again, cached = ask_anew()
    assert again == first
    assert cached > system_tokens - 64
    assert (cached > system_tokens + 64) == stores_chats
    assert ask_anew(user="another") == (first, 0)
