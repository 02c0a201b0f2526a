"""A model that says what its published template prints for calls, behind the server.

Jinja2 renders those calls. The templates are in TENSAI_TEST_DATA.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from models import scripted_llama
from server import Server, last_prompt, user

ORACLE = Path(__file__).parents[1] / "jinja/oracle.py"
DATA = Path(os.environ.get("TENSAI_TEST_DATA", "absent"))
# The first two fail in Jinja2 when given tools, and the last nests its arguments as XML.
UNREAD = {"fireworks-ai-llama-3-firefunction-v2", "llama-cpp-deepseek-r1", "MiniMax-M3"}
TEMPLATES = sorted(
    path
    for path in DATA.glob("*templates/*.jinja")
    if "tools" in path.read_text() and path.stem not in UNREAD
)
QUESTION = user("Go on")
PROPERTIES = {
    "city": {"type": "string", "description": "Where"},
    "days": {"type": "integer", "description": "How long"},
}
PARAMETERS = {"type": "object", "properties": PROPERTIES, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "?", "parameters": PARAMETERS}}
    for name in ("weather", "tides")
]
CALLS = [("weather", {"city": "Oslo", "days": 2}), ("tides", {"city": "New York"})]


def as_python(calls):
    spelled = [
        f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
        for name, arguments in calls
    ]
    return f"<|tool_call_start|>[{', '.join(spelled)}]<|tool_call_end|>"


def as_list(calls):
    return "<|tool_call|>" + json.dumps([{"name": name, "arguments": them} for name, them in calls])


# These templates print no calls.
DESCRIBED = {
    "LFM2-8B-A1B": as_python,
    "LFM2.5-Instruct": as_python,
    "ibm-granite-granite-3.3-2B-Instruct": as_list,
}


def reply_with(template, calls):
    """What the template prints for them after its prompt, or None."""
    if template.stem in DESCRIBED:
        return DESCRIBED[template.stem](calls)

    def job(messages, **more):
        variables = {"tools": TOOLS, "bos_token": "", "eos_token": "<|im_end|>", **more}
        variables["messages"] = QUESTION + messages
        return {"source": template.read_text(), "variables": variables, "now": 0}

    def turn(spell, **more):
        made = [
            {"id": f"call0000{index}", "type": "function"}
            | {"function": {"name": name, "arguments": spell(arguments)}}
            for index, (name, arguments) in enumerate(calls)
        ]
        return job([{"role": "assistant", "content": "", "tool_calls": made, **more}])

    jobs = [job([], add_generation_prompt=True), turn(dict), turn(json.dumps)]
    jobs.append(turn(dict, reasoning_content=""))
    printed = subprocess.check_output([sys.executable, ORACLE], input=json.dumps(jobs).encode())
    prompt, *turns = (
        result.get("text", "").partition(QUESTION[0]["content"])[2]
        for result in json.loads(printed)
    )
    for text in turns:
        # They may part within a marker, where only the prompt opens or closes the reasoning.
        shared = re.sub(r"(<[^<>]*|\[[A-Z_/]*)$", "", os.path.commonprefix([prompt, text]))
        if all(name in text for name, _ in calls):
            return text.removeprefix(shared)
    return None


def calls_in(deltas):
    calls = []
    for call in (call for delta in deltas for call in delta.get("tool_calls", [])):
        if "id" in call:
            calls.append([call["function"]["name"], ""])
        calls[-1][1] += call["function"]["arguments"]
    return [(name, json.loads(arguments)) for name, arguments in calls]


def check_loop(server, calls):
    (choice,) = server.chat(messages=QUESTION, tools=TOOLS).json["choices"]
    assert (calls_in([choice["message"]]), choice["finish_reason"]) == (calls, "tool_calls")
    events = server.chat(messages=QUESTION, tools=TOOLS, stream=True).events
    assert calls_in(event["choices"][0]["delta"] for event in events) == calls

    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": f"Result {index}"}
        for index, call in enumerate(choice["message"]["tool_calls"])
    ]
    history = [*QUESTION, choice["message"], *results]
    assert server.chat(messages=history, tools=TOOLS, max_tokens=1).status == 200
    for index, (_, arguments) in enumerate(calls):
        assert arguments["city"] in last_prompt(server)
        assert f"Result {index}" in last_prompt(server)


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda path: path.stem)
def test_calls_come_back_and_their_history_renders(tmp_path, template):
    for calls in CALLS[:1], CALLS:
        reply = reply_with(template, calls)
        if reply is None and len(calls) > 1:
            return  # It has one call a turn.
        folder = tmp_path / str(len(calls))
        size = len(reply) // 5
        script = [reply[:size], reply[size : 2 * size], reply[2 * size :]]
        model = scripted_llama(folder, script, after_any_token=True)
        server = Server(folder, model, "-chat-template", template, "-ctx", 16384, "-v")
        try:
            check_loop(server, calls)
        finally:
            server.stop()
