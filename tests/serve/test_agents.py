"""/v1/messages and /v1/responses, through their official clients."""

import json
import re
from typing import Literal

import anthropic
import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from program import LLAMA, chatml
from scripts import TEMPLATE
from server import last_prompt, post_bytes, user, wait_for

MESSAGES, RESPONSES = "/v1/messages", "/v1/responses"
THINK = {"type": "enabled", "budget_tokens": 1024}
ARGUMENTS = [{"city": "Oslo", "days": 2}, {"city": "Nice", "days": 1}]


class Forecast(pydantic.BaseModel):
    city: Literal["Oslo", "Nice"]
    days: Literal[1, 2]


SCHEMA = Forecast.model_json_schema()
TOOL = {"name": "weather", "description": "Forecasts", "input_schema": SCHEMA}
FUNCTION = {"type": "function", "name": "weather", "description": "Forecasts", "parameters": SCHEMA}


def messages_of(server, key="none"):
    return anthropic.Anthropic(base_url=server.url, api_key=key, max_retries=0).messages


def responses_of(server):
    return openai.OpenAI(base_url=server.url + "/v1", api_key="none", max_retries=0).responses


def both_messages(server, **fields):
    """The plain message, and what the stream helper makes of the same request."""
    fields = {"model": "tensai", "max_tokens": 80, "messages": user("hi"), **fields}
    plain = messages_of(server).create(**fields)
    anthropic.types.Message.model_validate(plain.to_dict())
    with messages_of(server).stream(**fields) as stream:
        return plain, stream.get_final_message()


def both_responses(server, **fields):
    fields = {"model": "tensai", "input": "hi", **fields}
    plain = responses_of(server).create(**fields)
    Response.model_validate(plain.to_dict())
    with responses_of(server).stream(**fields) as stream:
        return plain, stream.get_final_response()


def prompt_of(server):
    return last_prompt(server).split("\nrequest ")[0]


def events_of(server, path, **fields):
    return server.request("POST", path, {"stream": True, **fields}).named_events


def test_a_message_with_and_without_thinking(thinker):
    for message in both_messages(thinker, thinking=THINK):
        thought, answer = message.content
        assert (thought.thinking, answer.text) == ("Hmm, cd.", "abcde?\n😀 f")
        assert (message.stop_reason, message.usage.output_tokens) == ("end_turn", 6)
    assert "Do not think" not in last_prompt(thinker)
    for message in both_messages(thinker, stop_sequences=["x", "cd"]):
        assert [block.text for block in message.content] == ["ab"]
        assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", "cd")
    assert "Do not think" in last_prompt(thinker)
    assert [one.stop_reason for one in both_messages(thinker, max_tokens=4)] == ["max_tokens"] * 2


def test_thinking_ends_at_its_budget(serve):
    server = serve(["<think>", "One.", "Two.", "Three.", "</think>", "Done"], *TEMPLATE)
    for budget, thought in (3, "One.Two."), (1024, "One.Two.Three."):
        for message in both_messages(server, thinking=THINK | {"budget_tokens": budget}):
            assert (message.content[0].thinking, message.content[1].text) == (thought, "Done")


def test_the_assistants_last_message_is_continued(thinker):
    turns = [*user("hi"), {"role": "assistant", "content": "<|im_end|>abc"}]
    for message in both_messages(thinker, messages=turns):
        assert [block.text for block in message.content] == ["de?\n😀 f"]
    assert prompt_of(thinker).endswith("assistant\n<think>\n</think>\n\n<|im_end|>abc")

    def count(start):
        given = [*user("hi"), {"role": "assistant", "content": start}]
        return messages_of(thinker).count_tokens(model="tensai", messages=given).input_tokens

    # As a control token it would count as one.
    assert count("<|im_end|>abc") > count("abc") + 1


def test_the_events_of_a_message(caller):
    events = events_of(
        caller, MESSAGES + "?beta=true", messages=user("hi"), tools=[TOOL], thinking=THINK
    )
    pydantic.TypeAdapter(list[anthropic.types.RawMessageStreamEvent]).validate_python(events)
    block = "content_block_start (content_block_delta )+content_block_stop "
    names = " ".join(event["type"] for event in events)
    assert re.fullmatch(f"message_start ({block}){{3}}message_delta message_stop", names)
    assert events[0]["message"]["usage"]["input_tokens"] > 100


def test_all_three_protocols_make_one_prompt_of_a_tool_round_trip(caller):
    fields = {"tools": [TOOL], "thinking": THINK, "system": "Be brief"}
    for message in both_messages(caller, **fields):
        assert message.stop_reason == "tool_use"
        assert [block.input for block in message.content[1:]] == ARGUMENTS
    results = [
        {
            "type": "tool_result",
            "tool_use_id": block.id,
            "content": [{"type": "text", "text": text}],
        }
        for block, text in zip(message.content[1:], ["Snow", "Sun"], strict=True)
    ]
    history = [
        {"role": "assistant", "content": message.content},
        {"role": "user", "content": results},
    ]
    fields |= {"model": "tensai", "messages": user("hi") + history}
    usage = messages_of(caller).create(max_tokens=1, **fields).usage
    count = messages_of(caller).count_tokens(**fields).input_tokens
    assert count == usage.input_tokens + usage.cache_read_input_tokens
    assert usage.cache_read_input_tokens > 100
    from_messages = prompt_of(caller)

    fields = {"tools": [FUNCTION], "instructions": "Be brief"}
    for response in both_responses(caller, **fields):
        thought, *calls = response.output
        assert [part.text for part in thought.content] == ["Hmm, cd."]
        assert [json.loads(call.arguments) for call in calls] == ARGUMENTS
    results = [
        {"type": "function_call_output", "call_id": call.call_id, "output": text}
        for call, text in zip(calls, ["Snow", "Sun"], strict=True)
    ]
    fields |= {"model": "tensai", "input": user("hi") + response.output + results}
    responses_of(caller).create(max_output_tokens=1, **fields)
    assert prompt_of(caller) == from_messages
    assert responses_of(caller).input_tokens.count(**fields).input_tokens == count

    calls = [{"function": {"name": "weather", "arguments": json.dumps(each)}} for each in ARGUMENTS]
    turns = [{"role": "assistant", "reasoning_content": "Hmm, cd.", "tool_calls": calls}]
    turns += [{"role": "tool", "content": text} for text in ("Snow", "Sun")]
    function = {key: value for key, value in FUNCTION.items() if key != "type"}
    system = [{"role": "system", "content": "Be brief"}]
    caller.chat(
        messages=system + user("hi") + turns, tools=[{"type": "function", "function": function}]
    )
    assert prompt_of(caller) == from_messages


def test_tool_round_trips_on_a_real_model(real):
    fields = {"model": "tensai", "max_tokens": 60, "tools": [TOOL]}
    turns = user("What is the weather in Oslo?")
    choice = {"type": "tool", "name": "weather"}
    with messages_of(real).stream(messages=turns, tool_choice=choice, **fields) as stream:
        (call,) = stream.get_final_message().content
    Forecast.model_validate(call.input)
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "Snow."}
    history = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    with messages_of(real).stream(messages=turns + history, **fields | {"max_tokens": 6}) as stream:
        assert stream.get_final_text()

    fields = {"model": "tensai", "tools": [FUNCTION]}
    choice = {"type": "function", "name": "weather"}
    with responses_of(real).stream(input=turns, tool_choice=choice, **fields) as stream:
        (call,) = stream.get_final_response().output
    Forecast.model_validate_json(call.arguments)
    turns += [call, {"type": "function_call_output", "call_id": call.call_id, "output": "Snow."}]
    with responses_of(real).stream(input=turns, text_format=Forecast, **fields) as stream:
        assert stream.get_final_response().usage.input_tokens_details.cached_tokens > 100


def test_structured_output(thinker):
    fields = {"model": "tensai", "max_tokens": 200, "messages": user("hi")}
    assert messages_of(thinker).parse(output_format=Forecast, **fields).parsed_output.days
    assert (
        responses_of(thinker)
        .parse(model="tensai", input="hi", text_format=Forecast)
        .output_parsed.days
    )


def test_what_claude_code_sends(caller):
    cached = {"cache_control": {"type": "ephemeral"}}
    texts = "x-anthropic-billing-header: cch=1;", "One", "Two"
    system = [{"type": "text", "text": text, **cached} for text in texts]
    failed = {"type": "tool_result", "tool_use_id": "1", "is_error": True, "content": "denied"}
    turns = [
        *user("hi"),
        {"role": "system", "content": "Later"},
        {
            "role": "assistant",
            "content": [
                {"type": "redacted_thinking", "data": "?"},
                {"type": "tool_use", "id": "1", "name": "weather", "input": {}},
            ],
        },
        {"role": "user", "content": [failed, {"type": "text", "text": "Go on"}]},
    ]
    tools = [TOOL | cached, {"type": "web_search_20250305", "name": "web_search"}]
    choice = {"type": "auto", "disable_parallel_tool_use": True}
    body = {"system": system, "messages": turns, "tools": tools, "tool_choice": choice}
    assert len(caller.request("POST", MESSAGES, body).json["content"]) == 1
    prompt = last_prompt(caller)
    assert prompt.startswith("[weather]\n")
    assert "system\nOne\n\nTwo<|im_end|>\n<|im_start|>user\nhi\n\nLater<" in prompt
    assert "tool\nError: denied<|im_end|>\n<|im_start|>user\nGo on<" in prompt
    caller.request("POST", MESSAGES, body | {"tool_choice": {"type": "none"}})
    assert last_prompt(caller).startswith("[]\n")


def test_errors_in_anthropics_shape(serve):
    server = serve(LLAMA, "-ctx", 256, "-api-key", "secret", "-alias", "claude")
    fields = {"model": "claude", "max_tokens": 1, "messages": user("Q" * 300)}
    with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
        messages_of(server).create(**fields)
    count = messages_of(server, "secret").count_tokens(model="claude", messages=user("Q" * 300))
    with pytest.raises(anthropic.BadRequestError) as error:
        messages_of(server, "secret").create(stream=True, **fields)
    assert error.value.body["type"] == "error"
    start = f"prompt is too long: {count.input_tokens} tokens > 255 maximum"
    assert error.value.body["error"]["message"].startswith(start)


def test_a_response_and_its_events(thinker):
    for response in both_responses(thinker, reasoning={"effort": "none"}, store=True):
        assert (response.status, response.output_text) == ("completed", "abcde?\n😀 f")
        usage = response.usage
        assert (usage.output_tokens, usage.output_tokens_details.reasoning_tokens) == (6, 3)
    assert "Do not think" in last_prompt(thinker)
    events = events_of(thinker, RESPONSES, input="hi")
    assert chatml("hi") in last_prompt(thinker)
    pydantic.TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    item = "output_item.added content_part.added ({0}.delta )+"
    item += "{0}.done content_part.done output_item.done"
    names = " ".join(event["type"].removeprefix("response.") for event in events)
    items = f"{item.format('reasoning_text')} {item.format('output_text')}"
    assert re.fullmatch(f"created in_progress {items} completed", names)
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert done == events[-1]["response"]["output"]


def test_a_response_repeats_the_settings_however_many_keys_they_have(thinker):
    metadata = {f"k{n}": n for n in range(100_000, 0, -1)} | {"mixed": [None, 1.5, {"é": True}]}
    response = thinker.request("POST", RESPONSES, {"input": "hi", "metadata": metadata}).json
    assert list(response["metadata"].items()) == list(metadata.items())


def test_what_a_namespace_lends_to_its_tools_is_bounded(caller):
    members = [{"type": "function", "name": f"f{number}"} for number in range(1000)]
    space = {"type": "namespace", "name": "n", "description": "d" * 10**6, "tools": members}
    assert "16 MiB" in caller.request("POST", RESPONSES, {"input": "a", "tools": [space]}).refusal(
        400
    )


def test_a_call_that_is_cut_is_never_done_and_can_be_sent_back(caller):
    fields = {"input": user("hi"), "tools": [FUNCTION], "max_output_tokens": 5}
    events = events_of(caller, RESPONSES, **fields)
    pydantic.TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
    assert sum(event["type"] == "response.output_item.done" for event in events) == 1
    response = events[-1]["response"]
    assert response["incomplete_details"] == {"reason": "max_output_tokens"}
    assert response["output"][1]["status"] == "incomplete"
    fields["input"] += response["output"]
    assert caller.request("POST", RESPONSES, fields).status == 200
    broken = {"INVALID_JSON": '{"city": "Os'}
    assert json.dumps(broken) in last_prompt(caller)
    message = both_messages(caller, tools=[TOOL], max_tokens=5)[0]
    assert (message.stop_reason, message.content[0].input) == ("max_tokens", broken)


def test_the_tools_that_codex_sends(serve):
    calls = [("patch", {"input": 'a "b"\n'}), ("mcp__weather", ARGUMENTS[0])]
    script = [f"<tool_call>{json.dumps({'name': n, 'arguments': a})}</tool_call>" for n, a in calls]
    server = serve(script, *TEMPLATE, "-v")
    grammar = {"type": "grammar", "syntax": "lark", "definition": "start: PATCH"}
    tools = [
        {"type": "custom", "name": "patch", "format": grammar},
        {"type": "namespace", "name": "mcp", "description": "", "tools": [FUNCTION]},
        {"type": "web_search"},
    ]
    turns = [
        {"type": "message", "role": role, "content": [{"type": "input_text", "text": role}]}
        for role in ("developer", "user")
    ]
    fields = {"tools": tools, "instructions": "First", "include": ["reasoning.encrypted_content"]}
    for response in both_responses(server, input=turns, prompt_cache_key="key", **fields):
        patch, weather = response.output
        assert (patch.type, patch.input) == ("custom_tool_call", 'a "b"\n')
        assert (weather.namespace, weather.name) == ("mcp", "weather")
    result = {"type": "custom_tool_call_output", "call_id": patch.call_id, "output": "Applied"}
    turns += [item.to_dict() for item in response.output] + [result]
    events = events_of(server, RESPONSES, input=turns, **fields)
    pydantic.TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
    prompt = last_prompt(server)
    for part in "start: PATCH", "system\nFirst\n\ndeveloper<", "tool\nApplied":
        assert part in prompt
    assert all(json.dumps({"name": n, "arguments": a}) in prompt for n, a in calls)
    only = {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "custom", "name": "patch"}]}
    events_of(server, RESPONSES, input="hi", tools=tools, tool_choice=only)
    assert last_prompt(server).startswith("[patch]\n")


def test_a_silent_stream_gets_its_protocols_heartbeat(serve):
    server = serve(
        ["a", "b"], "-timeout", 1, "-parallel", 1, "-ctx", 10**6, "-n", 10**6, repeats=True
    )
    with server.connect(post_bytes({"messages": user("hi")})):
        wait_for(lambda: server.metric("replies_running") == 1)
        for path, key, name in (
            (MESSAGES, "messages", "ping"),
            (RESPONSES, "input", "response.in_progress"),
        ):
            request = post_bytes({key: user("hi"), "stream": True}, path)
            with server.connect(request) as connection, connection.makefile("rb") as stream:
                events = (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))
                first = [next(events) for _ in range(4)]
            assert [event["type"] for event in first[1:]] == [name] * 3
        assert [event["sequence_number"] for event in first] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("path", "fields", "named"),
    [
        (MESSAGES, {"messages": []}, "messages"),
        (MESSAGES, {"messages": [{"role": "robot", "content": "a"}]}, "messages[0].role"),
        (
            MESSAGES,
            {"messages": [{"role": "user", "content": [{"type": "image"}]}]},
            "content[0].type",
        ),
        (MESSAGES, {"messages": [{"role": "assistant", "content": "a"}]}, "the last one"),
        (
            MESSAGES,
            {
                "messages": [*user("a"), {"role": "assistant", "content": "{"}],
                "output_format": {"type": "json_object"},
            },
            "cannot be continued",
        ),
        (MESSAGES, {"thinking": THINK | {"budget_tokens": -1}}, "thinking.budget_tokens"),
        (MESSAGES, {"tools": [{"name": "f"}]}, "tools[0].input_schema"),
        (MESSAGES, {"tools": [TOOL, TOOL]}, "tools[1].name"),
        (MESSAGES, {"tool_choice": {"type": "any"}}, "tools"),
        (MESSAGES, {"stop_sequences": [1]}, "stop_sequences[0]"),
        (RESPONSES, {"input": None}, "input"),
        (RESPONSES, {"previous_response_id": "resp_1"}, "stores nothing"),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "1"}]}, "input[0].type"),
        (
            RESPONSES,
            {"input": [{"role": "user", "content": [{"type": "input_image"}]}]},
            "only text",
        ),
        (RESPONSES, {"tools": [FUNCTION], "tool_choice": {"type": "function", "name": "f"}}, '"f"'),
        (RESPONSES, {"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
    ],
)
def test_a_bad_field_is_a_400_that_names_it(caller, path, fields, named):
    response = caller.request("POST", path, {"messages": user("hi"), "input": "hi", **fields})
    assert response.status == 400
    assert named in response.json["error"]["message"]
