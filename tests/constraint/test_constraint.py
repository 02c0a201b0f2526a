"""Replies drawn at random under a grammar, judged by the jsonschema package."""

import datetime
import json
import os
import re
import shutil
import subprocess
from itertools import product
from pathlib import Path
from random import Random

import pytest
from jsonschema import Draft7Validator, Draft202012Validator, FormatChecker

HERE = Path(__file__).parent
LLAMA = HERE.parent / "fixtures/families/llama"
PYDANTIC = json.loads((HERE / "schemas.json").read_text())
TITLES = ["Person", "Tree", "Shelter", "Event"]
# Ends strings and lists soon enough for a test, and brings up escapes often.
FAVOURED = {'"': 3, "\\": 2, "u": 2, "d": 2, "]": 2, "}": 2, "<": 3, "\n</": 4, ":": 2, ">": 2}
MARKERS = ["<|tool_call>", "<tool_call|>", '<|"|>', "[TOOL_CALLS]", "<|channel|>", "<|message|>"]
MARKERS += ["<|start|>", "<|end|>", "<|constrain|>", "<|return|>"]
WORDS = ["<think>", "</think>", "<tool_call>", "</tool_call>", '":"', '"}', '",', "é😀", "\n</"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The fixtures' byte-level tokenizer, with markers and with tokens that span JSON's marks."""
    folder = Path(shutil.copytree(LLAMA, tmp_path_factory.mktemp("model") / "llama"))
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    added = tokenizer["added_tokens"]
    for piece in [*MARKERS, *WORDS, "\n</parameter>\n", "</arg_value>"]:
        added.append(added[0] | {"id": added[-1]["id"] + 1, "content": piece})
        added[-1]["special"] = piece in MARKERS
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def outside(path):
    if "TENSAI_TEST_DATA" not in os.environ:
        pytest.skip("TENSAI_TEST_DATA is not set")
    return Path(os.environ["TENSAI_TEST_DATA"]) / path


def run(model, **job):
    if not isinstance(job.get("schema", ""), str):
        job["schema"] = json.dumps(job["schema"])
    command = [os.environ["CONSTRAINED_REPLIES"], model]
    job = {"favoured": FAVOURED} | job
    done = subprocess.run(command, input=json.dumps(job).encode(), capture_output=True, check=False)
    assert done.returncode in (0, 1)
    return {"error": done.stderr.decode()} if done.returncode else json.loads(done.stdout)


def draw(model, draws=40, **job):
    result = run(model, draws=draws, **job)
    assert "error" not in result, result
    assert [reply["ended"] for reply in result["replies"]] == [True] * draws
    return result["replies"]


def check(text, schema):
    value = json.loads(text)
    json.dumps(value, ensure_ascii=False).encode()  # no half of a surrogate pair
    formats = FormatChecker()
    formats.checks("date-time", ValueError)(datetime.datetime.fromisoformat)
    is_old = "draft-07" in schema.get("$schema", "")
    validator = Draft7Validator if is_old else Draft202012Validator
    validator(schema, format_checker=formats).validate(value)
    return value


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def string(**keywords):
    return {"type": "string", **keywords}


SCHEMAS = [
    *(case["schema"] for case in PYDANTIC),
    {},
    {"type": ["integer", "null"], "exclusiveMinimum": -9007199254740991, "maximum": -17.5},
    {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1e-5},
    {"type": "number", "minimum": -1.7976931348623157e308, "exclusiveMaximum": 0},
    string(minLength=3, maxLength=5),
    string(pattern=r"\S"),
    string(pattern=r'^[^a-y"]+$', minLength=2, maxLength=4),
    string(pattern=r'^(?:a|b"\\.){2}$|^\W\d?$'),
    string(pattern=r"^[ぁ-ん\u30a1-\u30f6\x41]{1,20}$"),
    string(pattern=r"^[^\s\dé-漢]{13,15}\D$"),
    record(**{name: string(format=name) for name in ["email", "ipv4", "date", "hostname"]}),
    record(**{name: string(format=name) for name in ["ipv6", "json-pointer", "uri-reference"]}),
    {"enum": ["a", "ab", "\n", 1.5, None, [1, {"k": "v"}], {}], "type": ["string", "array"]},
    {"allOf": [record(a={"type": "number"}), record(a={"type": "integer"}, b={"const": True})]},
    {"type": "integer", "minimum": 5, "anyOf": [{"maximum": 7}, {"minimum": 99}, string()]},
    {"type": "object", "required": ["a"], "additionalProperties": {"type": "boolean"}},
    record(a={"type": "null"}, ab={"type": "null"}) | {"additionalProperties": {"const": 1}},
    {"properties": {"never": False, "loop": record(again={"$ref": "#/properties/loop"})}},
    {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "array",
        "items": [{"$ref": "#/definitions/a~1b"}, {"type": "null"}],
        "additionalItems": False,
        "minItems": 1,
        "definitions": {"a/b": {"type": "boolean"}},
    },
]


@pytest.mark.parametrize("schema", SCHEMAS)
def test_random_replies_are_valid(model, schema):
    replies = draw(model, schema=schema, favoured=FAVOURED | {"a": 2, "b": 2})
    answers = [reply["answer"] for reply in replies]
    for answer in answers:
        check(answer, schema)
    assert len(set(answers)) > 2


def random_value(random, depth=0):
    kind = random.randrange(4 if depth < 2 else 2)
    if kind < 2:
        return random.choice([None, True, 0, 1, 2.0, 2.5, 6, "", "a", "ab", "é1"])
    parts = [random_value(random, depth + 1) for _ in range(random.randrange(4))]
    return (
        parts
        if kind == 2
        else dict(zip(random.sample(["a", "b", "ab", "c"], 3), parts, strict=False))
    )


@pytest.mark.parametrize(
    "schema",
    [
        {"multipleOf": 2, "exclusiveMinimum": 0, "maximum": 5, "pattern": r"^\w$|1$"},
        {"not": {"type": ["integer", "array"]}, "minLength": 1, "maxLength": 1},
        {"oneOf": [{"type": "number"}, {"minimum": 2}], "not": {"enum": [[], {}, "a"]}},
        {"if": {"required": ["a"]}, "then": {"minProperties": 2}, "else": {"maxProperties": 1}},
        {"uniqueItems": True, "contains": {"type": "number"}, "maxContains": 1},
        {
            "maxItems": 2,
            "prefixItems": [{"type": "string"}],
            "unevaluatedItems": {"type": "number"},
        },
        {"patternProperties": {"^a": {"type": "string"}}, "additionalProperties": {"const": 1}},
        {"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"c": {"maxProperties": 2}}},
        {"anyOf": [{"properties": {"a": True}}, record(b={})], "unevaluatedProperties": False},
        {"propertyNames": {"maxLength": 1}, "items": {"$ref": "#"}, "maxItems": 2},
        {"$defs": {"n": {"$anchor": "n", "type": "number"}}, "items": {"$ref": "#n"}},
        {"$defs": {"n": {"$id": "urn:n", "type": "number"}}, "items": {"$ref": "urn:n"}},
        {
            "$id": "https://example.com/a/list.json",
            "$defs": {"n": {"$id": "../b/n.json", "type": "number"}},
            "items": {"$ref": "/b/./n.json"},
        },
    ],
)
def test_finished_answers_are_judged_as_jsonschema_judges_them(model, schema):
    random = Random(1)
    answers = [random_value(random) for _ in range(400)]
    misses = run(model, schema=schema, strict=False, answers=answers)["misses"]
    expected = [Draft202012Validator(schema).is_valid(answer) for answer in answers]
    assert [
        a for a, miss, ok in zip(answers, misses, expected, strict=True) if bool(miss) == ok
    ] == []
    assert 10 < sum(expected) < 390


def test_an_outer_schema_redirects_a_dynamic_reference(model):
    generic = {"$id": "list", "items": {"$dynamicRef": "#item"}}
    generic["$defs"] = {"any": {"$dynamicAnchor": "item"}}
    text = {"$dynamicAnchor": "item", "type": "string"}
    schema = {
        "$id": "https://example.com/texts",
        "$ref": "list",
        "$defs": {"a": generic, "b": text},
    }
    misses = run(model, schema=schema, answers=[["a"], ["a", 1]])["misses"]
    assert misses == ["", 'the answer does not meet the schema\'s "type" at /1']


def test_a_pointer_starts_from_the_nearest_id(model):
    item = {"$id": "urn:item", "$defs": {"n": {"type": "number"}}, "$ref": "#/$defs/n"}
    schema = {"$defs": {"n": {"type": "string"}}, "items": item}
    assert run(model, schema=schema, texts=["[1]", '["a"]'])["accepted"] == ["[1]"]


def test_an_id_that_is_only_a_label_hides_no_definition(model):
    schema = record(a={"id": "a", "$ref": "#/definitions/one"}) | {
        "definitions": {"one": {"const": 1}}
    }
    assert run(model, schema=schema, texts=['{"a": 1}', '{"a": 2}'])["accepted"] == ['{"a": 1}']


def test_optional_keys_come_once_in_any_order(model):
    schema = {"properties": {name: {"const": 1} for name in "abcd"}, "required": ["b", "d"]}
    orders = ["".join(keys) for size in range(5) for keys in product("abcd", repeat=size)]
    texts = {"{" + ", ".join(f'"{key}": 1' for key in order) + "}": order for order in orders}
    accepted = [texts[text] for text in run(model, schema=schema, texts=list(texts))["accepted"]]
    assert accepted == [o for o in orders if len(set(o)) == len(o) and re.search("b.*d", o)]


def test_keys_that_match_a_pattern(model):
    rows = {"patternProperties": {"^row[0-9]$": {"const": 1}}, "additionalProperties": False}
    schema = rows | {"type": "object", "required": ["row1"]}
    texts = ['{"row1": 1, "row2": 1}', '{"row1": 2}', '{"row1": 1, "row": 1}']
    assert run(model, schema=schema, strict=False, texts=texts)["accepted"] == texts[:1]


@pytest.mark.parametrize(
    ("gbnf", "expression"),
    [
        ('root ::= "a" [b-c]+ | "é"', "a[b-c]+|é"),
        ('root ::= item ("," item){1,2} # a list\r\n\nitem ::= [^,a]', "[^,a](,[^,a]){1,2}"),
        ('root ::=\n  (\n "a" |\n "\\x62\\u00e9"\n )? .{2}', "(a|bé)?.{2}"),
        ("root ::= rest\nrest ::= | [a😀-😂-] rest", "[a😀-😂-]*"),
    ],
)
def test_a_gbnf_grammar_takes_what_its_regular_expression_does(model, gbnf, expression):
    texts = ["".join(part) for size in range(4) for part in product("abc,é😀", repeat=size)]
    expected = [text for text in texts if re.fullmatch(expression, text)]
    assert run(model, gbnf=gbnf, texts=texts)["accepted"] == expected
    for reply in draw(model, 10, gbnf=gbnf):
        assert re.fullmatch(expression, reply["answer"], re.DOTALL)


@pytest.mark.parametrize(
    ("message", "gbnf"),
    [
        ("root is not defined", 'start ::= "a"'),
        ("line 2: expected ::=", 'root ::= "a"\nother = "b"'),
        ("closing quote", 'root ::= "a'),
        ("starts with itself", 'root ::= "a"? root "b" | "c"'),
        ("no text meets it", 'root ::= "a" root'),
        ("too many ways", 'root ::= (("a"?){999}){999}'),
        ("levels of groups", "root ::= " + "(" * 5000),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_gbnf_grammar_is_refused(model, message, gbnf):
    assert message in run(model, gbnf=gbnf)["error"]


def test_json_object(model):
    assert {type(json.loads(reply["answer"])) for reply in draw(model)} == {dict}


@pytest.mark.parametrize("name", ["gpt-2", "llama-spm"])
def test_real_vocabularies(name):
    schema = PYDANTIC[0]["schema"]
    model = outside(f"vocab/ggml-vocab-{name}.gguf")
    for reply in draw(model, 5, schema=schema, favoured={'"': 5}):
        check(reply["answer"], schema)
    text = json.dumps(PYDANTIC[0]["instance"], ensure_ascii=False, indent=2)
    assert run(model, schema=schema, texts=[text])["accepted"] == [text]


@pytest.mark.parametrize("case", PYDANTIC, ids=TITLES)
def test_what_pydantic_writes_is_accepted(model, case):
    styles = [{}, {"indent": 4}, {"separators": (",", ":")}]
    texts = [json.dumps(case["instance"], ensure_ascii=False, **style) for style in styles]
    assert run(model, schema=case["schema"], texts=texts)["accepted"] == texts


@pytest.mark.parametrize("kind", ["integer", "number"])
@pytest.mark.parametrize("low, high", [(-12, 105), (0, 9.5), (-20.25, -3), (0.05, 10), (-1, 0)])
@pytest.mark.parametrize(
    "names", [("minimum", "exclusiveMaximum"), ("exclusiveMinimum", "maximum")]
)
def test_bounds_accept_exactly_the_numbers_within(model, kind, low, high, names):
    schema = {"type": kind, names[0]: low, names[1]: high}
    numbers = [*range(-25, 125), *(n / 20 for n in range(-420, 220) if n % 20)]
    valid = [str(n) for n in numbers if Draft202012Validator(schema).is_valid(n)]
    texts = [*map(str, numbers), "01", "-", "1.", ".5", "+1", ""]
    assert run(model, schema=schema, texts=texts)["accepted"] == valid


def test_strings_count_characters_and_allow_only_valid_escapes(model):
    good = ['"é😀"', r'"\ud83d\ude00\n"', r'"\u00E9\/"']
    bad = ['"é"', '"abc"', r'"\ud83da"', r'"\ude00a"', r'"\xa"', '"a\n"', '"ab" ', '"a<|end|>"']
    schema = string(minLength=2, maxLength=2)
    assert run(model, schema=schema, texts=good + bad)["accepted"] == good


@pytest.mark.parametrize(
    "pattern",
    [r"^.{3,14}$", r"^\S{2,13}$", r"^[a-z ]{0,12}\.$", r"^[ぁ-んé]+$", r"^[^ぁ-ん\d]{1,12}$"],
)
def test_patterns_accept_exactly_their_matches(pattern):
    words = ["", "a", " the", " information", ".", "ひらがな", "漢字", "é", '"', "\u3000", "１"]
    values = sorted({a + b + c for a in words for b in words[:6:2] for c in words[::4]})
    texts = {value: json.dumps(value, ensure_ascii=False) for value in values}
    matches = [text for value, text in texts.items() if re.search(pattern, value)]
    job = {"schema": string(pattern=pattern)}
    model = outside("vocab/ggml-vocab-gpt-2.gguf")
    assert run(model, texts=list(texts.values()), **job)["accepted"] == matches
    for reply in draw(model, 10, favoured={'"': 5}, **job):
        check(reply["answer"], job["schema"])


def test_older_spellings(model):
    bounds = {"minimum": 1, "exclusiveMinimum": True, "maximum": 3, "exclusiveMaximum": False}
    schema = {"$ref": "#/definitions/Page%3C%C3%A9%3E", "definitions": {"Page<é>": bounds}}
    assert run(model, schema=schema, texts=list("1234"))["accepted"] == ["2", "3"]


def test_white_space_is_bounded(model):
    texts = ["{\n" + " " * 32 + "}", "{\n" + " " * 33 + "}", "{\n\n}", "{  }"]
    assert run(model, texts=texts)["accepted"] == texts[:1]


def test_large_bounds_are_counted(model):
    schema = {"type": "array", "maxItems": 2**40, "items": string(minLength=3000, maxLength=3001)}
    texts = [json.dumps(["x" * length]) for length in (3000, 3001, 2999, 3002)]
    assert run(model, schema=schema, texts=texts)["accepted"] == texts[:2]


def test_long_enums_and_chains_of_references(model):
    words = [f"word{n}" for n in range(20000)]
    links = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}]} for n in range(999)}
    schema = {"$ref": "#/$defs/0", "$defs": links | {"999": {"enum": words}}}
    texts = ['"word0"', '"word19999"', '"word20000"']
    assert run(model, schema=schema, texts=texts)["accepted"] == texts[:2]


def test_ambiguous_recursion_stays_within_bounds(model):
    nested = [{"type": "array", "items": {"$ref": "#"}, "maxItems": n} for n in (1, 2, 3)]
    text = "[" * 40 + "]" * 40
    assert run(model, schema={"anyOf": nested}, texts=[text])["accepted"] == [text]


def test_a_token_stays_allowed_when_its_reading_is_crowded_out():
    crowd = "a(" + "|".join(f"b{n}" for n in range(1100)) + ")"
    model = outside("vocab/ggml-vocab-gpt-2.gguf")
    for pattern in f"^(.{{1,20}}|{crowd})$", f"^({crowd}|.{{1,20}})$":
        assert run(model, schema=string(pattern=pattern), texts=['"act"'])["accepted"] == ['"act"']


def test_cuts_apply_to_the_allowed_tokens_alone(model):
    # Over the whole vocabulary, top_p would keep only "x". Of the digits it keeps 1 and 2.
    job = {"schema": {"enum": [1, 2, 3]}, "top_p": 0.8}
    job["favoured"] = {"x": 20, "1": 2, "2": 1.3069, "3": 0}
    answers = [reply["answer"] for reply in draw(model, 900, **job)]
    assert set(answers) == {"1", "2"}
    assert answers.count("1") == pytest.approx(600, abs=50)
    assert [reply["answer"] for reply in draw(model, 50, **job)] == answers[:50]


@pytest.mark.parametrize(
    "prompt, good, bad",
    [
        ("", ["true", "<think>\nnot { JSON</think>\n\ntrue"], ["<think>a", "<think></think>a"]),
        ("<think>\n", ["a</think>true"], ["true"]),
        ("<think>\n\n</think>\n\n", ["true"], ["<think>a</think>true"]),
        (
            "<|start|>assistant",
            [
                "<|channel|>final<|message|>true",
                "<|channel|>analysis<|message|>a<|end|>"
                "<|start|>assistant<|channel|>final<|message|>true",
            ],
            ["true"],
        ),
    ],
)
def test_only_the_answer_is_constrained(model, prompt, good, bad):
    job = {"schema": {"const": True}, "prompt": prompt}
    assert run(model, texts=good + bad, **job)["accepted"] == good
    assert {reply["answer"] for reply in draw(model, **job)} == {"true"}


@pytest.mark.parametrize(
    "keyword, schema, bad",
    [
        ("multipleOf", {"type": "integer", "multipleOf": 3}, 4),
        ("uniqueItems", {"type": "array", "uniqueItems": True}, [1, 1]),
        ("not", {"not": {"type": "null"}}, None),
        ("pattern", string(pattern="(?=a)b"), "b"),
        ("format", string(pattern=r"^[\d-]+$", format="date"), "2020-02-30"),
        ("format", string(format="regex"), "(a"),
        ("maxLength", string(pattern="^a+b+$", maxLength=3), "aabb"),
        ("oneOf", {"oneOf": [{"type": "integer"}, {"type": "number"}]}, 1),
        ("minimum", {"enum": [1, 2], "minimum": 2}, 1),
    ],
)
def test_what_cannot_be_enforced_is_named_afterwards(model, keyword, schema, bad):
    answer = {"field": bad}
    result = run(model, schema=record(field=schema), texts=[json.dumps(answer)], answers=[answer])
    assert result["accepted"]
    assert result["misses"] == [f'the answer does not meet the schema\'s "{keyword}" at /field']


@pytest.mark.parametrize("pattern", ["(" * 5000, "^(a+)+$"])
def test_a_pattern_that_cannot_be_run_fails_the_check(model, pattern):
    (miss,) = run(model, schema={"not": {"pattern": pattern}}, answers=["a" * 40 + "b"])["misses"]
    assert "could not be checked" in miss


def test_an_unknown_format_is_an_annotation(model):
    assert run(model, schema=string(format="color"), answers=["("])["misses"] == [""]


EXPLOSIVE = {"allOf": [{"anyOf": [{"minimum": n}, {"maximum": n}]} for n in range(30)]}
# Whatever stands beside these choices is read once for each pair of them.
WIDE = {"allOf": [{"anyOf": [{"x": n} for n in range(300)]}] * 2}


@pytest.mark.parametrize(
    "message, schema",
    [
        ("not JSON", "{"),
        ("not JSON", '{"minimum": 1e999}'),
        ("nested more than 100 deep", '{"items":' * 50000),
        ("the limit is 1048576", {"description": "x" * 2**20}),
        ("over 1000 keys", {"properties": dict.fromkeys(range(1001), True)}),
        ("over 1000 alternatives", {"anyOf": [{}] * 1001}),
        ("over 64 schemas", {"allOf": [{}] * 65}),
        ("simplify it", EXPLOSIVE),
        ("steps to expand", WIDE | {"const": "a" * 400_000, "enum": ["b" * 400_000]}),
        ("steps to expand", WIDE | {"type": ["null"] * 100_000}),
        ("steps to expand", WIDE | string(pattern="(?:)" * 200_000)),
        ("does not have", {"$ref": "#/$defs/missing"}),
        ("must point into the schema", {"$ref": "other.json"}),
        ("must be an object or a boolean", {"items": 3}),
        ('"type" is "text"', {"type": "text"}),
        ('"minLength" can\'t be -1', string(minLength=-1)),
        ('"required" can\'t be true', {"required": True}),
        ("no value meets it", record(again={"$ref": "#"})),
        ("no value meets it", {"anyOf": [{"$ref": "#"}]}),
        ("no value meets it", {"type": "integer", "minimum": 0.2, "maximum": 0.8}),
        ("no value meets it", {"enum": []}),
        ("no value meets it", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_hostile_schemas_are_refused(model, message, schema):
    assert message in run(model, schema=schema, strict=False)["error"]


TEMPLATES = {
    "Qwen-Qwen3-0.6B": "",
    "Qwen3.5-4B": "<think>\n",
    "google-gemma-4-31B-it": "<channel|>",
    "openai-gpt-oss-120b": "<|start|>assistant",
    "meta-llama-Llama-3.1-8B-Instruct": "",
    "mistralai-Mistral-Nemo-Instruct-2407": "",
    "GLM-4.6": "",
    "List of tools: ": "",
}
TOOLS = {"add": PYDANTIC[0]["schema"], "grow": PYDANTIC[1]["schema"], "now": {}}
TOOLS["set"] = {"type": "object", "additionalProperties": {"type": "array"}}


def tools_job(template, tools=TOOLS):
    is_text = template.endswith(" ")
    source = (
        template + "{{ tools }}" if is_text else outside(f"templates/{template}.jinja").read_text()
    )
    return {
        "template": source,
        "prompt": TEMPLATES[template],
        "tools": [{"name": name, "parameters": json.dumps(tools[name])} for name in tools],
    }


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_required_call_is_valid(model, template):
    called = set()
    for reply in draw(model, 100, **tools_job(template)):
        assert reply["calls"] and not reply["content"], reply
        for name, arguments in reply["calls"]:
            check(arguments, TOOLS[name])
            called.add(name)
    assert called == set(TOOLS)


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_named_or_single_call_comes_once(model, template):
    for reply in draw(model, 10, name="now", **tools_job(template)):
        assert [(name, json.loads(text)) for name, text in reply["calls"]] == [("now", {})]
    replies = draw(model, 10, parallel=False, **tools_job(template))
    assert {len(reply["calls"]) for reply in replies} == {1}


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_reply_is_a_call_or_an_answer(model, template):
    job = tools_job(template, {"now": {}}) | {"favoured": FAVOURED | {"7": 2, "f": 1}}
    replies = draw(model, 100, schema={"const": 7}, **job)
    outcomes = {(reply["content"], bool(reply["calls"])) for reply in replies}
    assert outcomes == {("7", False), ("", True)}


def test_errors_name_the_tool(model):
    job = tools_job("Qwen3.5-4B", {"now": {}, "odd": record(n={"type": "text"})})
    assert 'tool "odd", at property "n": "type"' in run(model, **job)["error"]
    assert '"later", which is not among the tools' in run(model, name="later", **job)["error"]


def test_a_loose_tools_faulty_schema_leaves_all_usable(model):
    job = tools_job("Qwen-Qwen3-0.6B", {"now": {}, "odd": {"type": "dict"}})
    replies = draw(model, 10, strict=False, **job)
    assert {name for reply in replies for name, _ in reply["calls"]} == {"now", "odd"}
    assert 'tool "odd": "type" is "dict"' in run(model, **job)["error"]
