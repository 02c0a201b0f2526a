"""`-tool wikipedia`, against a stand-in for MediaWiki's Action API on loopback."""

import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from models import scripted_llama
from program import LLAMA, host, refusal

# After a result the prompt ends with <read>, from which the scripted model goes on to its answer.
TEMPLATE = """{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{% for turn in messages %}<|im_start|>{{ turn.role }}:{{ turn.content }}
{%- for call in turn.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>
{%- endfor %}<|im_end|>{% endfor %}
{{- "<read>" if messages[-1].role == "tool" and READS else "\\n" }}"""
ANSWER = [None, "<read>", "He made ", "Linux."]
LAST_ROUND = "No further call will be run"


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        target = urlsplit(self.path)
        parameters = dict(parse_qsl(target.query))
        self.server.requests.append((target.path, parameters, self.headers))
        status, body = self.server.fault or (200, json.dumps(self.answer(parameters)))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def answer(self, parameters):
        assert (parameters["action"], parameters["format"]) == ("query", "json")
        if parameters.get("list") == "search":
            titles = list(self.server.pages)[: int(parameters.get("srlimit", 10))]
            return {"query": {"search": [{"ns": 0, "title": title} for title in titles]}}
        assert parameters["prop"] == "extracts"
        text = self.server.pages[parameters["titles"]]
        text += "" if "exintro" in parameters else "\n\n== Life =="
        extract = text if "explaintext" in parameters else f"<p>{text}</p>"
        page = {"pageid": 7, "ns": 0, "title": parameters["titles"], "extract": extract}
        return {"query": {"pages": [page] if parameters.get("formatversion") == "2" else {7: page}}}

    def log_message(self, *_):
        pass


@pytest.fixture
def wiki(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.requests, server.fault = [], None
        server.pages = {"Linus & Co?": "A programmer.", "Linux": "", "Git": "", "Fourth": ""}
        server.url = f"http://127.0.0.1:{server.server_port}/{{lang}}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def call(name="wikipedia", **arguments):
    return ["<tool_call>", json.dumps({"name": name, "arguments": arguments}), "</tool_call>"]


@pytest.fixture
def converse(wiki, tmp_path):
    def run(script, *words, stdin=b""):
        template = tmp_path / "template.jinja"
        template.write_text(TEMPLATE.replace("READS", str("<read>" in script)))
        model = ["-model", scripted_llama(tmp_path, script), "-chat-template", template]
        tool = ["-tool", "wikipedia", "-wikipedia-url", wiki.url]
        return host(*(words or ("run", "Who?")), *model, *tool, "-ctx", 8192, "-v", stdin=stdin)

    return run


def results(outcome):
    """In the last prompt."""
    prompt = outcome.err.rsplit("prompt of ", 1)[1]
    return re.findall(r"<\|im_start\|>tool:(.*?)<\|im_end\|>", prompt, re.DOTALL)


def test_a_look_up(wiki, converse, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "not-for-wikipedia")
    query = "Linus&action=edit #é+/"
    outcome = converse(call(query=query) + ANSWER)
    assert outcome.out == "He made Linux.\n"
    assert results(outcome) == [
        "Linus & Co? (en.wikipedia.org)\nA programmer.\n\nOther matches: Linux, Git"
    ]
    assert wiki.requests[0][1]["srsearch"] == query
    for path, _, headers in wiki.requests:
        assert path == "/en/w/api.php"
        assert re.match(r"tensai-host/\d", headers["User-Agent"])
        assert "Authorization" not in headers
    (first, _), (_, cached) = re.findall(r"(\d+) prompt tokens \((\d+) cached", outcome.err)
    assert int(cached) >= int(first) - 1


def test_json_has_the_answer_and_the_cost_of_all_rounds(converse):
    result = converse(["Let me see.", *call(query="a"), *ANSWER], "run", "-json", "Who?").json
    assert (result["content"], result["finish"]) == ("He made Linux.", "stop")
    assert result["completion_tokens"] == 6


@pytest.mark.parametrize(
    ("query", "text", "kept"),
    [
        ("リーナス", "あ" * 400 + "。" + "い" * 400, "あ" * 400 + "。"),
        ("東京", "あ。" + "い" * 800, "あ。" + "い" * 698 + "..."),
        ("Ünï", "a" * 600 + ". " + "b" * 200, "a" * 600 + "."),
        ("x", "é" * 700, "é" * 700),
    ],
    ids=range(4),
)
def test_the_language_and_a_long_introduction(wiki, converse, query, text, kept):
    wiki.pages = {"T": text}
    language = "ja" if "あ" in text else "en"
    assert results(converse(call(query=query) + ANSWER)) == [
        f"T ({language}.wikipedia.org)\n{kept}"
    ]
    assert {path for path, _, _ in wiki.requests} == {f"/{language}/w/api.php"}


@pytest.mark.parametrize(
    ("script", "fault", "told"),
    [
        (call(query="a"), (403, ""), "status 403"),
        (call(query="a"), (200, "<html>"), "no result"),
        (call(query="a"), (200, '{"error": {"code": "busy", "info": "Try later"}}'), "Try later"),
        (call(query="a"), (200, '{"query": {"search": []}}'), 'No article matches "a"'),
        (call(query="a"), (200, " " * (2**20 + 1)), "larger than"),
        (call(topic="a"), None, "query"),
        (call("calculator"), None, "no tool named calculator"),
        (['<tool_call>{"name": "wikipedia", "arguments": {query}}'], None, "not a JSON object"),
    ],
    ids=range(8),
)
def test_failures_reach_the_model_as_text(wiki, converse, script, fault, told):
    wiki.fault = fault
    outcome = converse(script + ANSWER)
    assert told in results(outcome)[0]
    assert outcome.out == "He made Linux.\n"


def test_a_site_that_is_down(wiki, converse):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        wiki.url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert results(converse(call(query="a") + ANSWER))[0].startswith("Error: " + wiki.url)


def test_at_most_four_rounds(wiki, converse):
    outcome = converse(call(query="a"))
    assert (outcome.out, len(wiki.requests)) == ("\n", 8)
    assert [LAST_ROUND in result for result in results(outcome)] == [False, False, False, True]
    assert "still calling tools after 4 rounds" in outcome.err


@pytest.mark.parametrize("tokens", [1, 2])
def test_a_cut_call_is_neither_run_nor_printed(wiki, converse, tokens):
    outcome = converse(call(query="a") + ANSWER, "run", "-n", tokens, "Who?")
    assert (outcome.out, wiki.requests) == ("\n", [])
    assert "raise -n" in outcome.err


def test_a_chat_remembers_what_it_read(converse):
    outcome = converse(call(query="a") + ANSWER, "chat", stdin="Who?\nAnd then?\n")
    assert outcome.out == "He made Linux.\n" * 2
    assert len(results(outcome)) == 2


def test_refusals(wiki):
    def refused(*words, status=2):
        return refusal(
            "run", "-model", LLAMA, "-wikipedia-url", wiki.url, *words, "hi", status=status
        )

    assert "no tools" in refused("-tool", "wikipedia", status=1)
    assert "not 'bing'" in refused("-tool", "wikipedia,bing")
    assert "exclude" in refused("-tool", "wikipedia", "-raw")
    assert "https://" in refused("-tool", "wikipedia", "-wikipedia-url", "no-scheme")
