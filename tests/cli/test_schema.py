import json

import pytest
from jsonschema import validate
from models import scripted_llama
from program import LLAMA, host, refusal

CITY = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 20},
        "population": {"type": "integer", "minimum": 0, "maximum": 50_000_000},
        "continent": {"enum": ["Asia", "Europe", "Africa"]},
    },
    "required": ["city", "population", "continent"],
}


@pytest.mark.parametrize("flags", [[], ["-temp", 1.5, "-seed", 1]])
def test_a_small_real_model_meets_the_schema(tmp_path, flags):
    path = tmp_path / "la città.json"
    path.write_text(json.dumps(CITY, indent=1), encoding="utf-8-sig", newline="\r\n")
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    outcome = host("run", "-model", model, "-schema", path, "-json", *flags, "Describe Paris.")
    assert outcome.json["finish"] == "stop"
    validate(json.loads(outcome.json["content"]), CITY)


@pytest.mark.parametrize(("answer", "status"), [("12", 0), ("13", 1)])
def test_what_cannot_be_enforced_is_checked(tmp_path, answer, status):
    (tmp_path / "even.json").write_text('{"type": "integer", "multipleOf": 2}')
    words = ["-model", scripted_llama(tmp_path, [answer]), "-schema", tmp_path / "even.json"]
    outcome = host("run", *words, "A number", status=status)
    assert outcome.out == answer + "\n"
    assert ('does not meet the schema\'s "multipleOf"' in outcome.err) == bool(status)


WORD = {"type": "object", "properties": {"schema": {"const": "yes"}}, "required": ["schema"]}
NAMED = {"name": "word", "strict": True, "schema": WORD}


@pytest.mark.parametrize(
    "saved",
    [
        WORD,
        NAMED,
        {"type": "json_schema", **NAMED},
        {"type": "json_schema", "json_schema": NAMED},
        {"response_format": {"type": "json_schema", "json_schema": NAMED}},
        {"type": "function", "function": {"name": "word", "parameters": WORD}},
        {"name": "word", "description": "A word", "input_schema": WORD},
    ],
)
def test_a_schema_is_found_in_what_an_api_wants_around_it(tmp_path, saved):
    (tmp_path / "word.json").write_text(json.dumps(saved))
    outcome = host("run", "-model", LLAMA, "-schema", tmp_path / "word.json", "A word")
    assert outcome.json == {"schema": "yes"}


def test_a_bad_schema_is_refused_before_the_model_is_opened(tmp_path):
    (tmp_path / "bad.json").write_text('{"type": }')
    message = refusal("run", "-model", tmp_path / "none", "-schema", tmp_path / "bad.json", "Hi")
    assert "bad.json: it is not JSON" in message
