"""Pictures through the three APIs, with the official clients. transformers gave the replies."""

import base64
import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from program import LLAMA, VISION
from server import CHAT

ANSWERS = json.loads((VISION / "answers.json").read_text())
QUESTION = "What is it?"
FLAGS = ("-f32", "-temp", 0, "-n", 8)
WIDE_PARTS = 7  # six tiles and the whole


def encoded(picture):
    file = picture if isinstance(picture, bytes) else (VISION / f"{picture}.png").read_bytes()
    return base64.b64encode(file).decode()


def data_url(picture):
    return f"data:image/png;base64,{encoded(picture)}"


def source(picture):
    return {"type": "base64", "media_type": "image/png", "data": encoded(picture)}


def turn(*urls):
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": "user", "content": [*parts, {"type": "text", "text": QUESTION}]}


def ask(server, *messages, **fields):
    return server.request("POST", CHAT, {"messages": messages, "logprobs": True, **fields})


def choice(server, *messages, **fields):
    return ask(server, *messages, **fields).json["choices"][0]


def openai_client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)


def anthropic_client(server):
    return anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0)


@pytest.fixture(scope="module")
def shared(serve_for_all):
    return serve_for_all(VISION, *FLAGS)


@pytest.mark.parametrize("case", ["wide", "tall+wide"])
def test_each_api_gives_the_reply_of_transformers(shared, case):
    names, expected = case.split("+"), ANSWERS[case]["reply"]
    with openai_client(shared) as client:
        reply = client.chat.completions.create(
            model="tensai", messages=[turn(*map(data_url, names))]
        )
        assert reply.choices[0].message.content == expected
        assert reply.usage.prompt_tokens == len(ANSWERS[case]["ids"].split(","))
        parts = [{"type": "input_image", "image_url": data_url(name)} for name in names]
        parts.append({"type": "input_text", "text": QUESTION})
        reply = client.responses.create(model="tensai", input=[{"role": "user", "content": parts}])
        assert reply.output_text == expected
    with anthropic_client(shared) as client:
        parts = [{"type": "image", "source": source(name)} for name in names]
        messages = [{"role": "user", "content": [*parts, {"type": "text", "text": QUESTION}]}]
        reply = client.messages.create(model="tensai", max_tokens=8, messages=messages)
        assert reply.content[0].text == expected
        counted = client.messages.count_tokens(model="tensai", messages=messages)
        assert counted.input_tokens == len(ANSWERS[case]["ids"].split(","))


def test_a_gguf_takes_its_tower_from_the_mmproj(serve):
    server = serve(VISION / "model.gguf", "-mmproj", VISION / "mmproj-model.gguf", *FLAGS)
    assert choice(server, turn(data_url("tall")))["message"]["content"] == ANSWERS["tall"]["reply"]


CALL = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
RESULTS = {
    CHAT: {
        "messages": [
            {"role": "user", "content": "Look."},
            {"role": "assistant", "tool_calls": [CALL]},
            turn(data_url("wide")) | {"role": "tool", "tool_call_id": "1"},
        ]
    },
    "/v1/responses": {
        "input": [
            {"role": "user", "content": "Look."},
            {"type": "function_call", "call_id": "1", **CALL["function"]},
            {
                "type": "function_call_output",
                "call_id": "1",
                "output": [{"type": "input_image", "image_url": data_url("wide")}],
            },
        ]
    },
    "/v1/messages": {
        "max_tokens": 1,
        "messages": [
            {"role": "user", "content": "Look."},
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "1", "name": "look", "input": {}}],
            },
            {
                "role": "user",
                "content": [
                    {
                        "type": "tool_result",
                        "tool_use_id": "1",
                        "content": [{"type": "image", "source": source("wide")}],
                    }
                ],
            },
        ],
    },
}


@pytest.mark.parametrize("path", RESULTS)
def test_a_tools_picture_is_seen(serve, path):
    server = serve(VISION, *FLAGS)
    response = server.request("POST", path, RESULTS[path])
    assert response.status == 200, response.text
    assert server.metric("picture_parts_total") == WIDE_PARTS


def test_a_second_turn_computes_no_tower(serve):
    server, first = serve(VISION, *FLAGS), turn(data_url("wide"))
    chat = [first, choice(server, first)["message"], {"role": "user", "content": "And?"}]
    second = choice(server, *chat)
    assert server.metric("picture_parts_total") == WIDE_PARTS
    assert second == choice(serve(VISION, *FLAGS), *chat)


def test_another_picture_with_the_same_tokens_shares_nothing(serve):
    """Both pictures are 150 by 61, and the long question fills pages of the prefix cache."""
    server, long = serve(VISION, *FLAGS), {"role": "user", "content": "Well? " * 50}
    first = ask(server, turn(data_url("wide")), long).json
    other = ask(server, turn(data_url("other")), long).json
    assert other["usage"]["prompt_tokens"] == first["usage"]["prompt_tokens"]
    assert other["choices"] != first["choices"]
    assert other["choices"][0] == choice(serve(VISION, *FLAGS), turn(data_url("other")), long)


def test_another_owner_does_not_find_a_picture_cached(serve):
    server = serve(VISION, *FLAGS)
    for name in "ab":
        ask(server, turn(data_url("wide")), user=name)
    assert server.metric("picture_parts_total") == 2 * WIDE_PARTS


def test_a_reply_does_not_depend_on_its_batch(serve):
    server = serve(VISION, "-q8", "-temp", 0, "-n", 8)
    turns = [turn(*map(data_url, case.split("+"))) for case in ANSWERS] + [turn()]
    alone = [choice(server, each, user="alone") for each in turns]
    with ThreadPoolExecutor(10) as pool:
        together = pool.map(lambda n: choice(server, turns[n % 5], user=str(n)), range(10))
    assert list(together) == 2 * alone


def test_nothing_is_fetched_or_opened_for_a_client(shared):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        path = VISION / "wide.png"
        for url in f"http://127.0.0.1:{listener.getsockname()[1]}/a.png", path.as_uri(), str(path):
            assert "fetches nothing" in ask(shared, turn(url)).refusal(400)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("data:image/png;base64,@@@@", "base64"),
        ("data:image/png,abc", "base64"),
        ("data:image/png;base64,", "not a PNG"),
        (data_url((VISION / "wide.png").read_bytes()[:200]), "damaged PNG"),
    ],
    ids=["not base64", "no encoding", "empty", "cut"],
)
def test_a_bad_picture_is_named(shared, url, words):
    message = ask(shared, turn(data_url("small"), url)).refusal(400)
    assert words in message
    assert "content[1]" in message


def test_changed_bytes_give_a_reply_or_a_refusal(shared):
    draw = random.Random(1)
    for name in ["wide.png", "other.jpg", "other.webp"] * 40:
        file = bytearray((VISION / name).read_bytes())
        file[draw.randrange(len(file))] = draw.randrange(256)
        assert ask(shared, turn(data_url(bytes(file))), max_tokens=1).status in {200, 400}


def test_too_many_pictures_are_refused(shared):
    assert ask(shared, turn(*[data_url("small")] * 300)).refusal(400)


def test_a_text_model_refuses_a_picture(serve):
    assert "only text" in ask(serve(LLAMA), turn(data_url("wide"))).refusal(400)
