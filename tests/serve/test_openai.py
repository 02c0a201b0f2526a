"""The official client against the real program."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import openai
import pydantic
import pytest
from program import FIXTURES, LLAMA, NO_END, TURN_END, chatml, host
from scripts import REAL_MODEL, TEMPLATE
from server import CHAT, last_prompt, user


class Weather(pydantic.BaseModel):
    city: Literal["Oslo", "Nice"]
    days: Literal[1, 2]


class Trip(pydantic.BaseModel):
    stops: list[Weather] = pydantic.Field(min_length=1, max_length=2)
    booked: bool | None


TOOLS = [openai.pydantic_function_tool(Weather, name="weather")]


def client_of(server, key="none"):
    return openai.OpenAI(base_url=server.url + "/v1", api_key=key, max_retries=0)


def ask(server, text="hi", **fields):
    fields = {"model": "tensai", "messages": user(text), **fields}
    return client_of(server).chat.completions.create(**fields)


def streamed(server, text="hi", **fields):
    """What the client's stream helper makes of it, and the chunks."""
    fields = {"model": "tensai", "messages": user(text), **fields}
    usage = {"include_usage": True}
    with client_of(server).chat.completions.stream(stream_options=usage, **fields) as stream:
        chunks = [event.chunk for event in stream if event.type == "chunk"]
        return stream.current_completion_snapshot, chunks


@pytest.fixture(scope="module")
def tiny(serve_for_all):
    return serve_for_all(LLAMA, "-f32", "-n", 24, "-v")


def test_a_reply_is_that_of_run(tiny):
    settings = ["-temp", 0.8, "-seed", 7, "-repeat", 1.3, "-frequency", 0.5, "-presence", 0.4]
    expected = host("run", "-model", LLAMA, "-f32", "-n", 24, "-json", *settings, "hi").json
    penalties = {"frequency_penalty": 0.5, "presence_penalty": 0.4}
    reply = ask(tiny, temperature=0.8, seed=7, extra_body={"repeat_penalty": 1.3}, **penalties)
    assert reply.choices[0].message.content == expected["content"]
    assert reply.choices[0].finish_reason == expected["finish"]
    assert reply.usage.prompt_tokens == expected["prompt_tokens"]
    assert reply.usage.completion_tokens == expected["completion_tokens"]
    assert chatml("hi") in last_prompt(tiny)


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_joins_to_the_plain_reply(tiny, seed):
    # Random bytes, so characters are split, invalid, and cut by the limit.
    fields = {"temperature": 2, "seed": seed, "n": 3, "logprobs": True, "top_logprobs": 2}
    plain, (joined, chunks) = ask(tiny, **fields), streamed(tiny, **fields)
    for one, other in zip(plain.choices, joined.choices, strict=True):
        assert one.message.content == other.message.content
        assert (one.finish_reason, one.logprobs) == (other.finish_reason, other.logprobs)
    assert len({choice.message.content for choice in plain.choices}) == 3
    assert chunks[-1].choices == []
    assert joined.usage.total_tokens == plain.usage.total_tokens


def test_choices_without_a_seed_differ(tiny):
    choices = ask(tiny, temperature=2, n=2, **NO_END).choices
    assert choices[0].message.content != choices[1].message.content


@pytest.mark.parametrize("family", ["llama", "gemma4", "qwen3_5"])
def test_a_reply_is_the_same_alone_in_company_and_from_the_cache(serve, family):
    fields = {"temperature": 1, "seed": 1, "max_tokens": 40, "logprobs": True, **NO_END}
    texts = [f"{number} " * 60 for number in range(9)]
    cold = serve(FIXTURES / family, "-prefixes", 0)
    alone = [ask(cold, text, **fields) for text in texts]
    assert {reply.usage.prompt_tokens_details.cached_tokens for reply in alone} == {0}
    server = serve(FIXTURES / family)
    for _ in range(2):
        with ThreadPoolExecutor(9) as pool:
            together = list(pool.map(lambda text: ask(server, text, **fields), texts))
        assert [reply.choices for reply in together] == [reply.choices for reply in alone]
    assert all(reply.usage.prompt_tokens_details.cached_tokens > 60 for reply in together)


@pytest.mark.parametrize("family", ["llama", "gemma4", "qwen3_5"])
def test_later_turns_compute_only_what_is_new(serve, family):
    server = serve(FIXTURES / family, "-n", 80, "-ctx", 2048)

    def cached(messages):
        return ask(server, messages=messages, **NO_END).usage.prompt_tokens_details.cached_tokens

    system = [{"role": "system", "content": "S" * 300}]
    first = system + user("Q" * 200)
    assert cached(first) == 0
    ask(server, "Write a title")
    assert cached([*first, {"role": "assistant", "content": "A"}, *user("more")]) >= 500
    assert 300 <= cached(system + user("edited")) < 330


def test_logprobs_match_transformers(tiny):
    ids = json.loads(f"[{(LLAMA / 'ids.txt').read_text()}]")[:20]
    logits = np.load(LLAMA / "logits.npy")[19].astype(np.float64)
    expected = logits - np.logaddexp.reduce(logits)
    fields = {"model": "llama", "prompt": ids, "max_tokens": 1, "logprobs": 5}
    (choice,) = client_of(tiny).completions.create(logit_bias={"33": 100}, **fields).choices
    assert (choice.text, choice.logprobs.tokens, choice.logprobs.text_offset) == ("B", ["B"], [0])
    assert choice.logprobs.token_logprobs == pytest.approx([expected[33]], abs=0.01)

    (entry,) = ask(tiny, max_tokens=1, logprobs=True, top_logprobs=20).choices[0].logprobs.content
    values = [other.logprob for other in entry.top_logprobs]
    assert (len(values), values[0]) == (20, entry.logprob)
    assert values == sorted(values, reverse=True)
    for value in choice.logprobs.top_logprobs[0].values():
        assert np.abs(np.sort(expected)[-5:] - value).min() < 0.01


def test_text_completions(tiny):
    def run(text):
        return host("run", "-model", LLAMA, "-f32", "-raw", "-n", 9, "-json", text).json["content"]

    create = client_of(tiny).completions.create
    reply = create(model="llama", prompt=["one", "two"], max_tokens=9, n=2, echo=True)
    expected = [text + run(text) for text in ("one", "one", "two", "two")]
    assert [choice.text for choice in reply.choices] == expected
    chunks = create(model="llama", prompt="one", max_tokens=9, stream=True)
    assert "one" + "".join(chunk.choices[0].text for chunk in chunks) == expected[0]


@pytest.mark.parametrize(
    ("stop", "content"),
    [("cd", "ab"), ("\n", "abcde?"), (["f!", "cdX"], "abcde?\n😀 f"), (["bcde", "d"], "abc")],
)
def test_stop_strings_end_the_answer_but_not_the_reasoning(thinker, stop, content):
    for reply in ask(thinker, stop=stop), streamed(thinker, stop=stop)[0]:
        (choice,) = reply.choices
        assert (choice.message.reasoning_content, choice.message.content) == ("Hmm, cd.", content)
        assert choice.finish_reason == "stop"


def test_template_arguments_and_the_servers_defaults(thinker, serve):
    ask(thinker, extra_body={"chat_template_kwargs": {"enable_thinking": False}})
    assert "Do not think" in last_prompt(thinker)
    server = serve(["ok"], *TEMPLATE, "-v", "-nothink", "-system", "Be brief")
    ask(server)
    assert "Do not think" in last_prompt(server)
    assert "Be brief" in last_prompt(server)
    own = [{"role": "developer", "content": [{"type": "text", "text": "Ramble"}]}, *user("hi")]
    ask(server, messages=own, extra_body={"chat_template_kwargs": {"enable_thinking": True}})
    assert "Do not think" not in last_prompt(server)
    assert "Be brief" not in last_prompt(server)
    server = serve(["ok"], *TEMPLATE, "-v", "-think")
    ask(server, reasoning_effort="none")
    assert "Do not think" in last_prompt(server)


def test_reasoning_effort_reaches_the_template(serve, tmp_path):
    template = tmp_path / "effort.jinja"
    template.write_text("{{ messages[0].content }} with {{ reasoning_effort }} effort")
    server = serve(LLAMA, "-chat-template", template, "-v")
    assert (
        ask(
            server, reasoning_effort="low", max_completion_tokens=2, **NO_END
        ).usage.completion_tokens
        == 2
    )
    fields = {"messages": user("a"), "output_config": {"effort": "high"}, "max_tokens": 1}
    assert server.request("POST", "/v1/messages", fields).status == 200
    assert "hi with low effort" in server.log.read_text()
    assert "a with high effort" in last_prompt(server)


def test_two_calls_plain_and_streamed(caller):
    joined, chunks = streamed(caller, tools=TOOLS)
    for (choice,) in ask(caller, tools=TOOLS).choices, joined.choices:
        calls = choice.message.tool_calls
        assert (choice.finish_reason, choice.message.reasoning_content) == (
            "tool_calls",
            "Hmm, cd.",
        )
        assert not choice.message.content
        assert [call.function.name for call in calls] == ["weather"] * 2
        assert [json.loads(call.function.arguments)["city"] for call in calls] == ["Oslo", "Nice"]
        assert [len(each) for each in {call.id for call in calls}] == [9, 9]
    deltas = [call for chunk in chunks[:-1] for call in chunk.choices[0].delta.tool_calls or []]
    assert [delta.index for delta in deltas if delta.id] == [0, 1]
    assert sum(bool(delta.function.arguments) for delta in deltas if delta.index == 0) == 2
    only = ask(caller, tools=TOOLS, parallel_tool_calls=False).choices[0].message.tool_calls
    assert len(only) == 1


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_a_cut_call_and_the_replay_of_reasoning(caller, field):
    (choice,) = ask(caller, tools=TOOLS, max_tokens=5).choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.function.arguments) == ("length", '{"city": "Os')
    history = [
        {"role": "assistant", "content": "Hello", field: "dropped"},
        *user("hi"),
        {"role": "assistant", "tool_calls": [call.model_dump()], field: "kept"},
        {"role": "tool", "tool_call_id": call.id, "content": "broken"},
    ]
    ask(caller, tools=TOOLS, messages=user("first") + history)
    assert "<think>kept</think>" in last_prompt(caller)
    assert "dropped" not in last_prompt(caller)
    assert json.dumps({"INVALID_JSON": call.function.arguments}) in last_prompt(caller)


def test_tool_choice_none_sends_no_signatures(caller, tiny):
    assert ask(caller, tools=TOOLS, tool_choice="none").choices[0].message.tool_calls is None
    assert "Answer with" not in last_prompt(caller)
    assert "no tools" in tiny.chat(tools=TOOLS).refusal(400)


@pytest.mark.parametrize(
    "choice", ["required", {"type": "function", "function": {"name": "weather"}}]
)
def test_a_tool_round_trip_on_a_real_model(real, choice):
    messages = user("What is the weather in Oslo?")
    fields = {"messages": messages, "tools": TOOLS, "parallel_tool_calls": False}
    (first,) = streamed(real, tool_choice=choice, **fields)[0].choices
    (call,) = first.message.tool_calls
    assert first.finish_reason == "tool_calls"
    assert isinstance(call.function.parsed_arguments, Weather)
    messages += [first.message, {"role": "tool", "tool_call_id": call.id, "content": "Snow."}]
    second = ask(real, max_tokens=8, **fields)
    assert second.usage.completion_tokens > 0
    assert second.usage.prompt_tokens_details.cached_tokens > 100


@pytest.mark.parametrize(
    "name",
    [
        "Qwen-Qwen3-0.6B",
        "Qwen3.5-4B",
        "google-gemma-4-31B-it",
        "openai-gpt-oss-120b",
        "meta-llama-Llama-3.1-8B-Instruct",
        "mistralai-Mistral-Nemo-Instruct-2407",
    ],
)
def test_a_tool_round_trip_in_each_convention(serve, name):
    data = os.environ.get("TENSAI_TEST_DATA") or pytest.skip("TENSAI_TEST_DATA is not set")
    server = serve(
        LLAMA, "-chat-template", f"{data}/templates/{name}.jinja", "-nothink", "-ctx", 8192, "-v"
    )
    fields = {"messages": user("Weather?"), "tools": TOOLS, "parallel_tool_calls": False}
    # Towards the c of harmony's commentary channel: a random model's analysis would never end.
    fields["logit_bias"] = {ord("c") - ord("!"): 100}
    (first,) = streamed(server, tool_choice="required", max_tokens=300, **fields)[0].choices
    (call,) = first.message.tool_calls
    assert isinstance(call.function.parsed_arguments, Weather)
    free = ask(server, max_tokens=120, **fields).choices[0].message
    assert free.tool_calls if "gpt-oss" in name else free.content or free.reasoning_content
    result = {"role": "tool", "tool_call_id": call.id, "content": "Snowfall"}
    fields["messages"] += [first.message, result]
    assert ask(server, max_tokens=1, **fields).usage.prompt_tokens > 100
    assert "Snowfall" in last_prompt(server)
    fields["messages"] += user("Reminder")
    ask(server, max_tokens=1, **fields)
    assert "Reminder" in last_prompt(server)


def test_xml_arguments_after_reasoning_that_the_prompt_opened(serve):
    data = os.environ.get("TENSAI_TEST_DATA") or pytest.skip("TENSAI_TEST_DATA is not set")
    values = {"days": "2", "code": "  if a:\n    b", "zip": "02134"}
    script = ["Write </thi", "nk> later.", "</think>", "<tool_call>\n<function=f>\n"]
    script += [f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items()]
    script += ["</function>\n</tool_call>"]
    server = serve(script, "-chat-template", f"{data}/templates/Qwen3.5-4B.jinja", "-think")
    text, number = {"type": "string"}, {"anyOf": [{"type": "integer"}, {"type": "null"}]}
    parameters = {"properties": {"zip": text, "code": text, "days": number}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": parameters}}]
    message = ask(server, tools=tools).choices[0].message
    assert message.reasoning_content == "Write </think> later."
    assert json.loads(message.tool_calls[0].function.arguments) == values | {"days": 2}


def test_strict_tools_hold_when_the_model_may_choose(serve, thinker):
    wrong = ["See: ", "<tool_call>", '\n{"name": "weather", "arguments": {"city": "', 'Rome"}}']
    server = serve(wrong, *TEMPLATE)
    lax = [{"type": "function", "function": TOOLS[0]["function"] | {"strict": False}}]
    (call,) = ask(server, tools=lax).choices[0].message.tool_calls
    assert "Rome" in call.function.arguments
    message = ask(server, tools=TOOLS, parallel_tool_calls=False).choices[0].message
    assert message.content == "See:"
    Weather.model_validate_json(message.tool_calls[0].function.arguments)
    (choice,) = ask(thinker, tools=TOOLS).choices
    assert (choice.message.content, choice.finish_reason) == ("abcde?\n😀 f", "stop")


def test_a_real_model_answers(serve):
    server = serve(REAL_MODEL)
    reply = ask(server, "What is the capital of France?", model=REAL_MODEL, max_tokens=12)
    assert "Paris" in reply.choices[0].message.content
    assert client_of(server).models.retrieve(REAL_MODEL).id == REAL_MODEL


def test_structured_output(real, tiny, thinker):
    for server in real, tiny, thinker:
        fields = {"model": "tensai", "messages": user("Plan a trip."), "max_tokens": 400}
        reply = client_of(server).chat.completions.parse(response_format=Trip, **fields)
        assert isinstance(reply.choices[0].message.parsed, Trip)
    assert reply.choices[0].message.reasoning_content == "Hmm, cd."
    fields["extra_body"] = {"chat_template_kwargs": {"enable_thinking": False}}
    reply = client_of(thinker).chat.completions.parse(response_format=Trip, **fields)
    assert isinstance(reply.choices[0].message.parsed, Trip)
    # A bias that closes strings and objects keeps a random model short.
    fields = {"response_format": {"type": "json_object"}, "logit_bias": {1: 50, 92: 100}}
    assert json.loads(ask(tiny, **fields).choices[0].message.content) == {}


def test_under_strict_a_miss_is_never_delivered(serve):
    twice = {"type": "array", "uniqueItems": True}
    wanted = {"type": "json_schema", "json_schema": {"schema": twice, "strict": True}}
    assert "uniqueItems" in serve(["[1, 1]"]).chat(response_format=wanted).refusal(500)
    assert serve(["[1, 2]"]).chat(response_format=wanted).status == 200

    call = '<tool_call>\n{"name": "odd", "arguments": {"a": [1, 1]}}\n</tool_call>'
    server = serve([call], *TEMPLATE)
    function = {"name": "odd", "parameters": {"properties": {"a": twice}}}
    assert server.chat(tools=[{"function": function}], tool_choice="required").status == 200
    tools = [{"function": function | {"strict": True}}]
    assert 'call of "odd"' in server.chat(tools=tools).refusal(500)
    streamed = server.chat(tools=tools, stream=True).text
    assert "uniqueItems" in streamed and '"finish_reason":"tool_calls"' not in streamed


def test_under_strict_no_call_follows_one_that_misses(serve):
    call = '<tool_call>\n{"name": "odd", "arguments": {"a": %d}}\n</tool_call>'
    server = serve([call % 1, "\n" + call % 2], *TEMPLATE)
    parameters = {"properties": {"a": {"type": "integer", "multipleOf": 2}}}
    tools = [{"type": "function", "name": "odd", "parameters": parameters, "strict": True}]
    reply = server.request("POST", "/v1/responses", {"input": "?", "tools": tools, "stream": True})
    types = [event["type"] for event in reply.named_events]
    assert types[-1] == "response.failed" and "response.output_item.done" not in types


def test_under_strict_a_stop_string_cannot_cut_the_answer_unseen(serve):
    wanted = {"type": "json_schema", "json_schema": {"schema": {"type": "array"}, "strict": True}}
    assert "unfinished" in serve(["[1, 2]"]).chat(response_format=wanted, stop=",").refusal(500)


def test_a_custom_tool_takes_free_text(serve):
    first = ['<tool_call>\n{"name": "sql", "arguments": {"input": "SELECT \\"', 'a\\""}}\n']
    second = '</tool_call>\n<tool_call>\n{"name": "now", "arguments": {}}\n</tool_call>'
    server = serve([*first, second], *TEMPLATE, "-v")
    grammar = {"type": "grammar", "grammar": {"syntax": "regex", "definition": "SELECT .*"}}
    sql = {"type": "custom", "custom": {"name": "sql", "format": grammar}}
    tools = [sql, {"type": "function", "function": {"name": "now"}}]
    message = ask(server, tools=tools).choices[0].message
    query, now = message.tool_calls
    assert (query.custom.name, query.custom.input) == ("sql", 'SELECT "a"')
    assert now.function.arguments == "{}"
    assert "SELECT .*" in last_prompt(server)

    events = server.chat(tools=tools, stream=True).events
    calls = [
        call for event in events for call in event["choices"][0]["delta"].get("tool_calls", [])
    ]
    assert (calls[0]["index"], calls[0]["custom"]) == (0, query.custom.model_dump())

    result = {"role": "tool", "tool_call_id": query.id, "content": "1"}
    choice = {"type": "custom", "custom": {"name": "sql"}}
    ask(
        server,
        messages=[*user("?"), message, result],
        tools=tools,
        tool_choice=choice,
        max_tokens=1,
    )
    assert '{"name": "sql", "arguments": {"input": "SELECT \\"a\\""}}' in last_prompt(server)


def test_the_context_bounds_prompt_and_reply(serve):
    server = serve(LLAMA, "-ctx", 512)
    with pytest.raises(
        openai.BadRequestError, match=r"maximum context length is 512.* 6\d\d"
    ) as error:
        ask(server, "Q" * 600, stream=True)
    assert error.value.code == "context_length_exceeded"
    reply = ask(server, max_tokens=65535, **NO_END)
    assert (reply.choices[0].finish_reason, reply.usage.total_tokens) == ("length", 512)


def test_requests_that_overflow_the_pool_together_all_finish(serve):
    server = serve(LLAMA, "-kv-memory", "128K")
    context = client_of(server).models.list().data[0].max_model_len
    assert context < 2048
    reply = ask(server, n=4, temperature=1, **NO_END)
    assert reply.usage.completion_tokens == 4 * (context - reply.usage.prompt_tokens)
    assert server.metric("pauses_total") > 0


def test_models_and_their_names(tiny, serve):
    assert [model.id for model in client_of(tiny).models.list() if model.loaded] == ["llama"]
    for name in "gpt-4o", str(FIXTURES / "qwen2"):
        with pytest.raises(openai.NotFoundError, match="ask for 'llama'"):
            ask(tiny, model=name)
    assert (
        ask(serve(LLAMA / "model.gguf", "-alias", "gpt-4o", "-n", 1), model="gpt-4o").model
        == "model"
    )


def test_nulls_and_unknown_keys_are_tolerated(tiny):
    names = (
        "model tools tool_choice stop seed n logit_bias response_format stream_options max_tokens"
    )
    assert tiny.chat(**dict.fromkeys(names.split()), user="me", novelty=[1]).status == 200


def test_tokenize(tiny):
    expected = host("tokenize", "-model", LLAMA, "a <|im_end|>").json
    assert tiny.request("POST", "/tokenize", {"content": "a <|im_end|>"}).json["tokens"] == expected
    special = {"prompt": "<|im_end|>", "parse_special": True}
    assert tiny.request("POST", "/tokenize", special).json["tokens"] == [TURN_END]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"messages": []}, "messages"),
        ({"messages": ["hi"]}, "messages[0]"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "only text"),
        ({"temperature": "hot"}, "temperature"),
        ({"top_p": 1e99}, "top_p"),
        ({"n": 0}, "n:"),
        ({"max_tokens": 1.5}, "max_tokens"),
        ({"stop": [1]}, "stop[0]"),
        ({"stream": "yes"}, "stream"),
        ({"logit_bias": {"word": 1}}, "logit_bias"),
        ({"logit_bias": {"99999": 1}}, "vocabulary"),
        ({"logit_bias": {"1": 101}}, "-100 to 100"),
        ({"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
        ({"tools": [{"type": "function"}]}, "tools[0].function.name"),
        ({"tool_choice": "required"}, "tools"),
        ({"functions": [{"name": "f"}]}, "as tools"),
        ({"logit_bias": dict.fromkeys(range(65537), 1)}, "at most 65536"),
        ({"tools": TOOLS, "tool_choice": {"function": {"name": "other"}}}, "other"),
        ({"response_format": {"type": "yaml"}}, "response_format.type"),
        ({"response_format": {"type": "json_schema"}}, "json_schema.schema"),
    ],
)
def test_a_bad_field_is_a_400_that_names_it(caller, fields, named):
    assert named in caller.chat(**fields).refusal(400)


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": []},
        {"prompt": [99999]},
        {"suffix": "x"},
        {"best_of": 2},
        {"grammar": "root ::= other"},
        {"mirostat": 2},
        {"typical_p": 0.9},
    ],
)
def test_what_completions_cannot_do_is_refused(tiny, fields):
    body = {"prompt": "a", **fields}
    assert list(fields)[-1] in tiny.request("POST", "/v1/completions", body).refusal(400)


@pytest.mark.parametrize("body", [b"", b"[]", b'{"messages": "\xff"}', b"[" * 100_000])
def test_a_bad_body_is_a_400(tiny, body):
    assert tiny.request("POST", CHAT, body).refusal(400)
