"""The `ask` command and /v1/systemone."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from program import FIXTURES, LLAMA, chatml, host, refusal

REAL = ("-model", "HuggingFaceTB/SmolLM2-135M-Instruct", "-f32")
EXPECTED = json.loads(Path(__file__).with_name("answers.json").read_text())
TEAMS = {
    "billing": "Payments, invoicing, refunds",
    "technical": "Bugs, outages, integrations",
    "sales": "Pricing, upgrades, new accounts",
}
LEVELS = ["Calm", "Frustrated", "Very angry"]


def question(kind, instructions="Which?", criteria=None):
    return {"type": kind, "instructions": instructions, "criteria": criteria}


URGENCY = {"true": "Explicitly time-sensitive", "false": "No urgency expressed"}
TICKET = {
    "state": "Help! My payouts have been failing for 3 days.",
    "questions": {
        "is_urgent": question("noul", "Does this convey urgency?", URGENCY),
        "department": question("choice", "Which team should handle this?", TEAMS),
        "frustration": question("score", "How frustrated is the customer?", LEVELS),
    },
}


def ask(*words, body=None):
    return host("ask", "-model", LLAMA, *words, stdin=json.dumps(body) if body else "")


def shares(*words):
    return ask("-json", *words).json["probabilities"]


def post(server, body):
    return server.request("POST", "/v1/systemone", body)


@pytest.mark.parametrize(("state", "text", "options", "expected"), EXPECTED["bare"])
def test_options_are_scored_as_transformers_scores_them(state, text, options, expected):
    result = ask(*REAL, "-json", "-state", state, "-choice", options, text).json
    found = [result["probabilities"][option] for option in options.split(",")]
    assert found == pytest.approx(expected, abs=1e-3)
    assert np.log(found) == pytest.approx(np.log(expected), abs=0.01)
    assert result["answer"] == options.split(",")[np.argmax(expected)]


def test_typed_questions_against_transformers():
    result = ask(*REAL, "-batch", "-json", body=TICKET).json
    answers, expected = result["answers"], EXPECTED["labelled"]
    assert (result["model"], result["usage"]["output_tokens"]) == ("tensai", 8)
    urgent = pytest.approx(expected["is_urgent"][0], abs=1e-3)
    assert answers["is_urgent"] == {"type": "noul", "noul": urgent}

    def fields(names, values):
        certainty = 1 + np.dot(values, np.log(values)) / np.log(len(values))
        return {
            "probabilities": pytest.approx(dict(zip(names, values, strict=True)), abs=1e-3),
            "confidence": pytest.approx(certainty, abs=1e-3),
        }

    teams, levels = expected["department"], expected["frustration"]
    choice = {"type": "choice", "choice": sorted(TEAMS)[np.argmax(teams)]}
    assert answers["department"] == choice | fields(sorted(TEAMS), teams)
    score = {"type": "score", "score": pytest.approx(np.dot(levels, range(3)), abs=1e-3)}
    legend = {"legend": dict(zip("012", LEVELS, strict=True))}
    assert answers["frustration"] == score | legend | fields("012", levels)


def test_the_printed_forms():
    ranked = sorted(shares("-yesno", "Well?").items(), key=lambda item: -item[1])
    assert ask("-yesno", "Well?").out == "".join(f"{p * 100:5.1f}%  {w}\n" for w, p in ranked)
    share = r" *\d+\.\d%  "
    assert re.fullmatch(
        rf"department: \w+  \(confidence \d\.\d\d\)\n({share}\w+\n){{3}}"
        rf"frustration: \d\.\d\d  \(confidence \d\.\d\d\)\n({share}\d: .+\n){{3}}"
        rf"is_urgent:{share}yes\n",
        ask("-batch", body=TICKET).out,
    )


def test_what_the_model_is_shown():
    log = ask("-v", "-label", "-state", "S", "-choice", " hot tea ,, 水", "Q?").err
    assert chatml("S\n\nQ?\nA. hot tea\nB. 水\nAnswer with the letter only.") in log
    assert chatml("Only this") in ask("-v", "-yesno", "-state", "Only this").err
    body = {"state": {"b": [1, None], "a": "é"}, "questions": {"q": question("noul", ["x"])}}
    log = ask("-v", "-batch", "-state", "unused", body=body).err
    assert (
        chatml('{"a":"é","b":[1,null]}\n\n["x"]\nA. yes\nB. no\nAnswer with the letter only.')
        in log
    )
    del body["state"]
    assert "used\n\n[" in ask("-v", "-batch", "-state", "used", body=body).err


def test_a_request_as_windows_saves_it():
    body = TICKET | {"state": "支払いが失敗します"}
    saved = "\ufeff" + json.dumps(body, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    result = host("ask", "-model", LLAMA, "-batch", "-json", stdin=saved)
    assert result.json == ask("-batch", "-json", body=body).json


def test_the_answer_is_scored_after_any_reasoning(tmp_path):
    template = tmp_path / "opens.jinja"
    template.write_text("{{ messages[0].content }}<think>{{ '\\n' }}")
    scored = shares("-chat-template", template, "-yesno", "Q")
    template.write_text("{{ messages[0].content }}<think>\n</think>{{ '\\n\\n' }}")
    assert scored == shares("-chat-template", template, "-yesno", "Q")


def test_rotating_is_the_mean_over_the_orders():
    each = [shares("-label", "-choice", order, "Q") for order in ("x,y,z", "y,z,x", "z,x,y")]
    mean = {name: np.mean([one[name] for one in each]) for name in "xyz"}
    assert shares("-rotate", "-choice", "x,y,z", "Q") == pytest.approx(mean)
    assert each[0] != pytest.approx(mean)
    plain = ask("-batch", "-json", body=TICKET).json["answers"]
    rotated = ask("-batch", "-json", "-rotate", body=TICKET).json["answers"]
    assert [name for name in plain if plain[name] == rotated[name]] == ["frustration"]


@pytest.mark.parametrize("family", ["llama", "gemma4", "qwen3_5"])
def test_the_server_reads_the_state_once_and_keeps_its_cache(serve, family):
    server = serve(FIXTURES / family, "-ctx", 2048, "-n", 2, "-prefixes", 3)
    server.chat("Q" * 200)
    questions = {f"q{n}": question("noul", f"Is it {n}?") for n in range(10)}
    body = {"model": "any", "state": "S" * 400, "questions": questions}
    tokens, steps = server.metric("computed_tokens_total"), server.metric("steps_total")
    result = post(server, body).json
    assert (
        result == ask("-model", FIXTURES / family, "-ctx", 2048, "-batch", "-json", body=body).json
    )

    alone = post(server, body | {"questions": {"q7": questions["q7"]}}).json
    assert alone["answers"]["q7"] == result["answers"]["q7"]
    rest = alone["usage"]["input_tokens"] - 400
    assert result["usage"]["input_tokens"] <= 400 + 10 * rest
    other = post(server, body | {"questions": {"new": question("noul", "Why?")}})
    assert other.status == 200
    assert server.chat("Q" * 200).json["usage"]["prompt_tokens_details"]["cached_tokens"] >= 200
    assert server.metric("computed_tokens_total") - tokens < 400 + 13 * rest
    assert server.metric("steps_total") - steps <= 12


@pytest.mark.parametrize(
    "bad",
    [
        "text",
        question("guess"),
        question("noul", ""),
        question("noul", criteria=["yes"]),
        question("choice", criteria={"one": ""}),
        question("choice", criteria=["a", "b"]),
        question("choice", criteria={str(number): None for number in range(27)}),
        question("score", criteria=["low"]),
        question("score", criteria=list("abcdefghijk")),
        question("noul", "Q" * 3000),
    ],
)
def test_a_bad_question_is_named(tiny, bad):
    body = {"questions": {"good": question("noul"), "culprit": bad}}
    message = post(tiny, body).refusal(400)
    assert "questions.culprit" in message
    assert refusal("ask", "-model", LLAMA, "-batch", stdin=json.dumps(body)).endswith(message)


@pytest.fixture(scope="module")
def tiny(serve_for_all):
    return serve_for_all(LLAMA)


def test_a_long_id_is_shortened_in_an_error(tiny):
    assert len(post(tiny, {"questions": {"Q" * 10**6: question("guess")}}).refusal(400)) < 200


def test_no_questions_and_the_field_that_rotates(tiny):
    assert "questions" in post(tiny, {"questions": {}}).refusal(400)
    rotated = ask("-batch", "-json", "-rotate", body=TICKET).json
    assert post(tiny, TICKET | {"rotate": True}).json == rotated


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Q", "give -yesno"),
        ("-choice a, Q", "two options"),
        ("-choice a,b,a Q", "'a' twice"),
        ("-yesno -choice a,b Q", "exclude"),
        ("-yesno", "the question is empty"),
        ("-label Q -choice " + ",".join(map(str, range(27))), "26 options"),
        ("-batch Q", "stdin only"),
        ("-batch -label", "exclude"),
        ("-batch", "stdin: "),
    ],
)
def test_usage_errors(line, message):
    assert message in refusal("ask", "-model", "absent", *line.split(), status=2)
