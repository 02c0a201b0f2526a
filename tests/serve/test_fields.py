"""Fields of other servers' APIs, and histories as agents send them."""

import json

import numpy as np
import pytest
from models import edit_json, scripted_llama
from program import FIXTURES, LLAMA, TURN_END
from scripts import TEMPLATE
from server import CHAT, last_prompt, user

TEXTS = "/v1/completions"
TOOL = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}}


def template_flags(folder, source):
    (folder / "t.jinja").write_text(source)
    return "-chat-template", folder / "t.jinja", "-v"


@pytest.mark.parametrize("family", ["llama", "gemma4", "qwen3_5"])
@pytest.mark.parametrize("most", [0, 1])
def test_a_prompt_is_scored_as_transformers_scores_it(serve, family, most):
    ids = json.loads(f"[{(FIXTURES / family / 'ids.txt').read_text()}]")
    logits = np.load(FIXTURES / family / "logits.npy").astype(np.float64)
    expected = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    server = serve(FIXTURES / family, "-f32", "-chunk", 30)
    body = {"prompt": [ids, ids[:1], ids], "echo": True, "logprobs": 1, "max_tokens": most}
    for _ in range(2):
        choices = server.request("POST", TEXTS, body | {"ignore_eos": True}).json["choices"]
        whole, alone, again = (choice["logprobs"] for choice in choices)
        first, *scores = whole["token_logprobs"]
        assert (first, len(scores), again) == (None, len(ids) - 1 + most, whole)
        assert scores[: len(ids) - 1] == pytest.approx(expected[range(79), ids[1:]], abs=0.01)
        tops = [max(top.values()) for top in whole["top_logprobs"][1:80]]
        assert tops == pytest.approx(expected[:79].max(axis=1), abs=0.01)
        assert len(alone["tokens"]) == 1 + most


def test_a_scored_prompt_has_one_more_entry_even_if_the_reply_ends_at_once(serve):
    body = {"prompt": [1, 2], "echo": True, "logprobs": 1, "max_tokens": 1}
    reply = serve(LLAMA).request("POST", TEXTS, body | {"logit_bias": {TURN_END: 100}}).json
    assert reply["choices"][0]["logprobs"]["tokens"] == ['"', "#", "<|im_end|>"]
    assert reply["choices"][0]["text"] == '"#'


def test_the_length_of_a_reply(serve):
    def length(**fields):
        return server.chat(**fields).json["usage"]["completion_tokens"]

    server = serve(["One", " two"], "-n", 1)
    assert [length(), length(max_tokens=-1), length(n_predict=5)] == [1, 2, 2]
    assert length(max_tokens=9, ignore_eos=True) == 9
    assert length(max_tokens=3, min_tokens=3) == 3
    assert length(max_tokens=9, min_tokens=2, mirostat=0, typical_p=1, grammar="") == 2


def test_the_final_message_is_continued(serve):
    server = serve(["Fine."], "-v")
    messages = [*user("Count"), {"role": "assistant", "content": "One,"}]
    fields = {"continue_final_message": True, "add_generation_prompt": False, "max_tokens": 1}
    assert server.chat(messages=messages, **fields).status == 200
    assert "<|im_start|>assistant\nOne,\n" in last_prompt(server)
    assert "continue_final_message" in server.chat(**fields).refusal(400)


def test_filling_in_the_middle(serve, tmp_path):
    model = scripted_llama(tmp_path, ["<|fim_middle|>", "1 + 2"])
    added = json.loads((model / "tokenizer.json").read_text())["added_tokens"]
    for piece in "<|fim_prefix|>", "<|fim_suffix|>":
        added.append(added[0] | {"id": added[-1]["id"] + 1, "content": piece})
    edit_json(model / "tokenizer.json", added_tokens=added)
    server = serve(model, "-v")
    reply = server.request("POST", TEXTS, {"prompt": "a=", "suffix": "<|fim_prefix|>"}).json
    assert reply["choices"][0]["text"] == "1 + 2"
    assert "<|fim_prefix|>a=<|fim_suffix|><|fim_prefix|><|fim_middle|>" in server.log.read_text()
    assert reply["usage"]["prompt_tokens"] > 10  # a marker in the user's text is spelled out
    body = {"input_prefix": "a", "prompt": "=", "input_suffix": ";", "n_predict": 5}
    assert server.request("POST", "/infill", body).json["content"] == "1 + 2"
    assert "<|fim_prefix|>a=<|fim_suffix|>;<|fim_middle|>" in server.log.read_text()


def test_a_grammar_holds_the_answer(serve):
    (choice,) = serve(LLAMA).chat(grammar='root ::= "No. " [1-3]').json["choices"]
    assert choice["message"]["content"] in {"No. 1", "No. 2", "No. 3"}


def test_detokenize_undoes_tokenize(serve):
    server, text = serve(LLAMA), "the rain, é😀"
    tokens = server.request("POST", "/tokenize", {"content": text}).json["tokens"]
    assert server.request("POST", "/detokenize", {"tokens": tokens}).json["content"] == text
    assert "vocabulary" in server.request("POST", "/detokenize", {"tokens": [999]}).refusal(400)


def test_an_answer_that_misses_its_schema_says_so(serve):
    server, odd = serve(["13"]), {"type": "integer", "multipleOf": 2}
    for fields in {"json_schema": odd}, {"response_format": {"type": "json_object", "schema": odd}}:
        assert '"multipleOf"' in server.chat(**fields).json["choices"][0]["schema_error"]
        streamed = server.chat(stream=True, **fields).events[-1]["choices"][0]
        assert '"multipleOf"' in streamed["schema_error"]
    assert "schema_error" not in server.chat(json_schema={"type": "integer"}).json["choices"][0]
    wanted = {"format": {"type": "json_schema", "schema": odd}}
    for path, body in [
        ("/v1/messages", {"messages": user("?"), "output_config": wanted}),
        ("/v1/responses", {"input": "?", "text": wanted}),
    ]:
        assert '"multipleOf"' in server.request("POST", path, body).json["schema_error"]


def test_only_allowed_tools_are_shown(serve):
    server = serve(["Fine."], *TEMPLATE, "-v")
    other = {"type": "function", "function": {"name": "other"}}
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [other]}}
    assert server.chat(tools=[TOOL, other], tool_choice=choice).status == 200
    assert "other" in last_prompt(server) and "look" not in last_prompt(server)


@pytest.mark.parametrize(
    ("effort", "shown"), [("high", "xhigh"), ("minimal", "low"), ("low", "low"), ("odd", "none")]
)
def test_an_effort_becomes_the_nearest_that_the_template_takes(serve, tmp_path, effort, shown):
    source = """{% if reasoning_effort | default('low') not in ['low', 'medium', 'xhigh'] %}
    {{ raise_exception('no') }}{% endif %}effort {{ reasoning_effort | default('none') }}."""
    server = serve(["Fine."], *template_flags(tmp_path, source))
    assert server.chat(reasoning_effort=effort, max_tokens=1).status == 200
    assert f"effort {shown}." in last_prompt(server)


def test_calls_and_results_that_a_template_ignores_are_spelled_out(serve, tmp_path):
    source = """{{ tools | tojson }} in <tool_call>{% for turn in messages if turn.role != 'tool' %}
<{{ turn.role }}>{{ turn.content }}{% endfor %}"""
    server = serve(["Fine."], *template_flags(tmp_path, source))
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": '{"a":1}'}}
    turn = {"role": "assistant", "content": "Wait.", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "1", "content": "42"}
    server.chat(messages=[*user("?"), turn, result, result], tools=[TOOL], max_tokens=1)
    assert (
        '<assistant>Wait.\n<tool_call>\n{"name": "look", "arguments": {"a": 1}}\n</tool_call>'
        "<user>Tool result:\n42\n\nTool result:\n42"
    ) in last_prompt(server)


def test_a_chat_may_open_with_the_assistant(serve, tmp_path):
    source = """{% for turn in messages %}{% if (turn.role == 'user') != loop.index is odd %}
{{ raise_exception('no') }}{% endif %}<{{ turn.content }}>{% endfor %}"""
    server = serve(["Fine."], *template_flags(tmp_path, source))
    server.chat(messages=[{"role": "assistant", "content": "Hello"}, *user("Hi")], max_tokens=1)
    assert "<><Hello><Hi>" in last_prompt(server)


def test_any_part_of_a_history_becomes_text(serve):
    server = serve(["Fine."], *TEMPLATE, "-v")
    document = {"type": "document", "source": {"type": "text", "data": "A letter \ud83d"}}
    found = {"type": "search_result", "source": "a", "content": [{"type": "text", "text": "Hit"}]}
    call = {"type": "tool_use", "id": "1", "name": "look", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [IMAGE, document, found]}
    turns = [[IMAGE], [{"type": "server_tool_use"}, call], [result]]
    messages = [
        {"role": r, "content": c} for r, c in zip(["user", "assistant", "user"], turns, strict=True)
    ]
    assert server.request("POST", "/v1/messages", {"messages": messages}).status == 200
    assert last_prompt(server).count("[image left out") == 2
    assert "A letter \ufffd\nHit" in last_prompt(server)

    remark = {"type": "agent_message", "content": [{"type": "input_text", "text": "From another"}]}
    body = {"input": [{"type": "web_search_call"}, remark]}
    assert server.request("POST", "/v1/responses", body).status == 200
    assert "[web_search_call left out" in last_prompt(server)
    assert "From another" in last_prompt(server)

    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    assert server.request("POST", CHAT, {"messages": [picture, *user("And?")]}).status == 200
    assert "[image_url left out" in last_prompt(server)


@pytest.mark.parametrize(
    "result", [[{"rows": 42}], [{"type": "data", "content": [{"rows": 42}, 1, None]}], {"rows": 42}]
)
def test_a_result_may_be_plain_data(serve, result):
    server = serve(["Fine."], *TEMPLATE, "-v")
    block = {"type": "tool_result", "tool_use_id": "1", "content": result}
    item = {"type": "function_call_output", "call_id": "1", "output": result}
    for path, body in [
        (CHAT, {"messages": [*user("?"), {"role": "tool", "content": result}]}),
        ("/v1/messages", {"messages": [{"role": "user", "content": [block]}]}),
        ("/v1/responses", {"input": [item]}),
    ]:
        assert server.request("POST", path, body).status == 200
        assert "rows" in last_prompt(server) and "42" in last_prompt(server)


def test_a_client_s_search_for_tools(serve):
    script = ['<tool_call>{"name": "tool_search", "arguments": {"query": "maps"}}</tool_call>']
    server = serve(script, *TEMPLATE, "-v")
    body = {"input": user("Hi"), "tools": [{"type": "tool_search", "execution": "client"}]}
    (call,) = server.request("POST", "/v1/responses", body).json["output"]
    assert (call["type"], call["arguments"]) == ("tool_search_call", {"query": "maps"})
    tools = [{"type": "function", "name": "route", "description": "Finds a way"}]
    output = {"type": "tool_search_output", "call_id": call["call_id"], "tools": tools}
    body["input"] += [call, output, call, output]
    assert server.request("POST", "/v1/responses", body).status == 200
    assert last_prompt(server).count("Finds a way") == 1


def test_a_call_with_unfinished_arguments_is_never_reported_as_finished(serve):
    server = serve(['<tool_call>{"name": "look", "arguments": {"a": "*.tmp}}'], *TEMPLATE)
    assert server.chat(tools=[TOOL]).json["choices"][0]["finish_reason"] == "length"
    body = {"messages": user("?"), "tools": [{"name": "look", "input_schema": {}}], "stream": True}
    events = server.request("POST", "/v1/messages", body).named_events
    assert events[-2]["delta"]["stop_reason"] == "max_tokens"


def test_a_broken_call_that_is_not_passed_on_does_not_spoil_the_first(serve):
    call = '<tool_call>{"name": "look", "arguments": {"a": %s}}</tool_call>'
    server = serve([call % "1", call % "1,000"], *TEMPLATE)
    (choice,) = server.chat(tools=[TOOL], parallel_tool_calls=False).json["choices"]
    assert (choice["finish_reason"], len(choice["message"]["tool_calls"])) == ("tool_calls", 1)


@pytest.mark.parametrize("slip", ["}}</tool_call>", "</tool_call>", None])
@pytest.mark.parametrize("temperature", [0, 0.1])
def test_in_a_call_a_token_that_leaves_no_reading_is_masked(serve, slip, temperature):
    start, second_best = '<tool_call>{"name": "look", "arguments": {"a": ', "'it'}}"
    server = serve([start, slip, None, second_best], *TEMPLATE)
    (token,) = server.request("POST", "/tokenize", {"content": second_best}).json["tokens"]
    reply = server.chat(tools=[TOOL], logit_bias={token: 5}, temperature=temperature)
    (choice,) = reply.json["choices"]
    assert choice["finish_reason"] == "tool_calls"
    assert choice["message"]["tool_calls"][0]["function"]["arguments"] == '{"a": "it"}'


def test_a_model_is_not_forced_to_end_a_value_that_it_meant_to_go_on(serve):
    start, shorter = '<tool_call>{"name": "look", "arguments": {"a": "a 5"', "}}"
    server = serve([start, 'x7" print"}}', None, shorter], *TEMPLATE)
    (token,) = server.request("POST", "/tokenize", {"content": shorter}).json["tokens"]
    reply = server.chat(tools=[TOOL], logit_bias={token: 5})
    assert reply.json["choices"][0]["finish_reason"] == "length"


def test_a_reply_stops_where_it_would_invent_a_result(serve):
    script = ['<tool_call>{"name": "look", "arguments": {}}</tool_call>', "It is", " 42", " here."]
    reply = serve(script, *TEMPLATE).chat(tools=[TOOL]).json
    (choice,) = reply["choices"]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("tool_calls", None)
    assert reply["usage"]["completion_tokens"] == 2
