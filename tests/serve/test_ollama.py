"""Ollama's API, through its own Python client where that can ask."""

import base64
import json

import ollama
import pytest
from program import FIXTURES, LLAMA, VISION, host
from scripts import THINKING
from server import CHAT, last_prompt, user, wait_for
from stores import OLLAMA, isolate, registry_reply, serving

BERT = FIXTURES / "bert"
GREEDY = {"temperature": 0, "num_predict": 12}
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "The forecast.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
        },
    },
}


def client_of(server):
    return ollama.Client(server.url)


def error_of(response, status):
    assert response.status == status, response.text
    assert list(response.json) == ["error"]
    return response.json["error"]


def run(*words):
    return host("run", "-model", LLAMA, "-n", 12, "-json", *words).json["content"]


@pytest.fixture(scope="module")
def tiny(serve_for_all):
    return serve_for_all(LLAMA, "-embed", BERT, "-ctx", 256, "-v")


@pytest.fixture
def registry(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    with serving(registry_reply) as mock:
        monkeypatch.setenv("TENSAI_REGISTRY", f"http://{mock.address}")
        yield mock


def test_a_chat_streams_by_default_and_joins_to_the_plain_reply(tiny):
    client = client_of(tiny)
    whole = client.chat("llama", user("hi"), options=GREEDY)
    assert (whole.message.content, whole.done_reason, whole.eval_count) == (run("hi"), "length", 12)
    assert whole.prompt_eval_count == tiny.chat(max_tokens=1).json["usage"]["prompt_tokens"]
    assert whole.total_duration > whole.prompt_eval_duration + whole.eval_duration > 0
    *parts, last = client.chat("llama:latest", user("hi"), options=GREEDY, stream=True)
    assert "".join(part.message.content for part in parts) == whole.message.content
    assert (last.done, last.model, any(part.done for part in parts)) == (
        True,
        "llama:latest",
        False,
    )
    response = tiny.request("POST", "/api/chat", {"messages": user("hi"), "options": GREEDY})
    assert response.headers["Content-Type"] == "application/x-ndjson"


def test_options_and_their_defaults(tiny, serve):
    def say(server=tiny, **options):
        options = {"num_predict": 12, "num_ctx": 64, "num_gpu": 9, **options}
        return client_of(server).chat("llama", user("hi"), options=options).message.content

    assert say(seed=3) == run("-temp", 0.8, "-topk", 40, "-topp", 0.9, "-seed", 3, "hi")
    assert say(seed=3, temperature=2, top_k=5) == run("-temp", 2, "-topk", 5, "-seed", 3, "hi")
    assert say(seed=-1, temperature=9) != say(seed=-1, temperature=9)
    greedy = run("hi")
    assert say(serve(LLAMA, "-temp", 0)) == greedy
    assert say(temperature=0, stop=[greedy[5:7]]) == greedy[: greedy.index(greedy[5:7])]


def test_generate_with_a_template_raw_and_with_a_context(tiny):
    client = client_of(tiny)
    first = client.generate("llama", "hi", system="Be brief.", options=GREEDY)
    assert first.response == run("-system", "Be brief.", "hi")
    assert client.generate("llama", "hi", raw=True, options=GREEDY).response == run("-raw", "hi")
    second = client.generate("llama", "more", context=first.context, options=GREEDY)
    assert second.context[: len(first.context)] == first.context
    prompt = second.context[: second.prompt_eval_count]
    same = tiny.request("POST", "/v1/completions", {"prompt": prompt, "max_tokens": 12})
    assert second.response == same.json["choices"][0]["text"]


def test_format_and_logprobs(tiny):
    client = client_of(tiny)
    schema = {"type": "object", "properties": {"a": {"enum": [7]}}, "required": ["a"]}
    answer = client.chat("llama", user("hi"), format=schema | {"additionalProperties": False})
    assert json.loads(answer.message.content) == {"a": 7}
    assert client.generate("llama", "hi", format="json", options=GREEDY).response.lstrip()[0] == "{"
    scored = client.chat(
        "llama", user("hi"), logprobs=True, top_logprobs=2, options=GREEDY
    ).logprobs
    expected = tiny.chat(logprobs=True, max_tokens=12).json["choices"][0]["logprobs"]["content"]
    assert [each.logprob for each in scored] == [each["logprob"] for each in expected]
    assert {len(each.top_logprobs) for each in scored} == {2}


@pytest.mark.parametrize("stream", [False, True])
def test_calls_arrive_whole_and_go_back_without_ids(caller, stream):
    client = client_of(caller)
    reply = client.chat(
        "tensai", user("hi"), tools=[WEATHER], think=True, stream=stream, options={"temperature": 0}
    )
    parts = [part.message for part in (reply if stream else [reply])]
    calls = [call for part in parts for call in part.tool_calls or []]
    assert "".join(part.thinking or "" for part in parts) == THINKING[1]
    arguments = [{"city": "Oslo", "days": 2}, {"city": "Nice", "days": 1}]
    assert [(call.function.name, call.function.arguments) for call in calls] == [
        ("weather", each) for each in arguments
    ]

    results = [
        {"role": "tool", "tool_name": "weather", "content": text} for text in ("rain", "sun")
    ]
    history = [*user("hi"), {"role": "assistant", "tool_calls": calls}, *results]
    client.chat("tensai", history, tools=[WEATHER], options={"num_predict": 1})
    prompt = last_prompt(caller).split("\nrequest ")[0]
    calls = [
        {"id": str(at), "function": {"name": "weather", "arguments": json.dumps(each)}}
        for at, each in enumerate(arguments)
    ]
    results = [
        {"role": "tool", "tool_call_id": str(at), "content": text}
        for at, text in enumerate(("rain", "sun"))
    ]
    history = [*user("hi"), {"role": "assistant", "content": "", "tool_calls": calls}, *results]
    caller.request("POST", CHAT, {"messages": history, "tools": [WEATHER], "max_tokens": 1})
    assert prompt == last_prompt(caller).split("\nrequest ")[0]


def test_a_call_that_is_cut_short_is_left_out(caller):
    options = {"temperature": 0, "num_predict": len(THINKING) + 2}
    reply = client_of(caller).chat("tensai", user("hi"), tools=[WEATHER], options=options)
    assert (reply.done_reason, reply.message.tool_calls) == ("length", None)


def test_think_reaches_the_template(serve, tmp_path):
    template = tmp_path / "think.jinja"
    template.write_text("{{ messages[0].content }} [{{ enable_thinking }}/{{ reasoning_effort }}]")
    server = serve(LLAMA, "-chat-template", template, "-v")
    for think, shown in (
        (None, "[/]"),
        (False, "[False/]"),
        (True, "[True/]"),
        ("low", "[True/low]"),
    ):
        client_of(server).chat("llama", user("hi"), think=think, options=GREEDY)
        assert shown in last_prompt(server)


def test_pictures(serve, tiny):
    expected = json.loads((VISION / "answers.json").read_text())["wide"]["reply"]
    client = client_of(serve(VISION, "-f32", "-temp", 0, "-n", 8))
    question = {"role": "user", "content": "What is it?", "images": [VISION / "wide.png"]}
    assert client.chat("vision", [question]).message.content == expected
    assert client.generate("vision", "What is it?", images=question["images"]).response == expected
    assert "vision" in client.show("vision").capabilities
    with pytest.raises(ollama.ResponseError, match="no pictures"):
        client_of(tiny).chat("llama", [question])
    with pytest.raises(ollama.ResponseError, match=r"images\[0\]"):
        client.generate("vision", "a", images=[base64.b64encode(b"no picture").decode()])


def test_embeddings(tiny):
    client, texts = client_of(tiny), ["the rain", "in Spain"]
    expected = [
        each["embedding"]
        for each in tiny.request("POST", "/v1/embeddings", {"input": texts}).json["data"]
    ]
    assert client.embed("bert", texts).embeddings == expected
    assert client.embeddings("bert", texts[0]).embedding == expected[0]
    assert len(client.embed("bert", "a", dimensions=3).embeddings[0]) == 3
    assert (client.embed("bert", []).embeddings, client.embeddings("bert", "").embedding) == (
        [],
        [],
    )
    assert len(client.embed("bert", "Q " * 3000).embeddings) == 1
    with pytest.raises(ollama.ResponseError, match="maximum context"):
        client.embed("bert", "Q " * 3000, truncate=False)


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("chat", {"messages": user("Q " * 300) * 2}, 400, "maximum context length is 256"),
        ("generate", {"prompt": "a", "context": [5] * 256}, 400, "maximum context length"),
        ("generate", {"prompt": "a", "context": [10**6]}, 400, "vocabulary"),
        ("chat", {"model": "other", "messages": user("a")}, 404, "'other'"),
        ("show", {"model": "other"}, 404, "'other'"),
        ("chat", {"model": "bert", "messages": user("a")}, 400, "encoder"),
        ("chat", {"messages": user("a"), "options": {"top_p": "x"}}, 400, "options.top_p"),
        ("chat", {"messages": user("a"), "options": {"mirostat": 2}}, 400, "mirostat"),
        ("chat", {"messages": user("a"), "format": "xml"}, 400, "format"),
        ("generate", {"prompt": "a", "template": "{{ .Prompt }}"}, 400, "raw"),
        ("generate", {"prompt": "a", "raw": True, "system": "s"}, 400, "system"),
        ("create", {}, 404, "not served"),
        ("tags", {}, 405, "GET"),
    ],
)
def test_errors_have_ollamas_shape(tiny, path, body, status, words):
    assert words in error_of(tiny.request("POST", f"/api/{path}", body), status)


def test_list_show_load_and_unload_a_model_of_ollamas_store(serve, monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    monkeypatch.setenv("OLLAMA_MODELS", str(OLLAMA))
    server = serve(None)
    client = client_of(server)
    assert server.request("GET", "/api/version").json["version"].split(".")[0].isdigit()
    pirate = {model.model: model for model in client.list().models}["pirate:v1"]
    assert (pirate.details.family, pirate.details.format, len(pirate.digest)) == (
        "llama",
        "gguf",
        64,
    )
    shown = client.show("pirate:v1")
    config = json.loads((FIXTURES / "llama3/config.json").read_text())
    assert shown.modelinfo["llama.context_length"] == config["max_position_embeddings"]
    assert shown.modelinfo["llama.embedding_length"] == config["hidden_size"]
    assert ["top_k", "7"] in [line.split() for line in shown.parameters.splitlines()]
    assert shown.capabilities == ["completion"]

    assert client.generate("pirate:v1").done_reason == "load"
    assert [model.model for model in client.ps().models] == ["pirate:v1"]
    assert "pirate:v1" in host("ps", "-addr", f"127.0.0.1:{server.port}").out
    assert client.chat("pirate:v1", keep_alive=0).done_reason == "unload"
    wait_for(lambda: not client.ps().models)
    assert "Ollama" in error_of(server.request("DELETE", "/api/delete", {"model": "llama3"}), 400)


def test_pull_and_delete(serve, registry):
    client = client_of(serve(None))
    *progress, last = client.pull("pirate:v1", stream=True)
    assert (progress[0].status, last.status) == ("pulling manifest", "success")
    finished = {each.digest for each in progress if each.total and each.completed == each.total}
    manifest = json.loads(registry_reply("/v2/library/pirate/manifests/v1").body)
    assert {layer["digest"] for layer in manifest["layers"][1:]} <= finished
    assert client.chat("pirate:v1", user("hi")).eval_count == 9
    assert client.pull("pirate:v1").status == "success"
    for stream in False, True:
        with pytest.raises(ollama.ResponseError, match="absent"):
            list(client.pull("absent:v1", stream=stream))
    assert client.delete("pirate:v1").status == "success"
    assert client.list().models == []
    wait_for(lambda: not client.ps().models)
    assert any("pirate" in path for _, path, _ in registry.requests)


@pytest.mark.parametrize("header", [{"X-Forwarded-For": "192.0.2.1"}, {"Host": "box.test"}])
def test_only_a_local_client_or_one_with_the_key_pulls_and_deletes(serve, registry, header):
    body = {"model": "pirate:v1", "stream": False}
    server = serve(None, "-allow-host", "box.test")
    assert "key" in error_of(server.request("POST", "/api/pull", body, header), 403)
    assert registry.requests == []
    keyed = serve(None, "-allow-host", "box.test", "-api-key", "secret")
    assert error_of(keyed.request("POST", "/api/pull", body), 401)
    assert keyed.request("POST", "/api/pull", body, header | {"x-api-key": "secret"}).status == 200
    assert error_of(server.request("DELETE", "/api/delete", body, header), 403)
    assert server.request("DELETE", "/api/delete", body).status == 200
