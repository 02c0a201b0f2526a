"""What one client can learn of another's prompts."""

import pytest
from program import LLAMA
from server import CHAT, user

SECRET = "Remember this for later. " * 8 + "My PIN is 4821, and it is private."


def cached(server, text=SECRET, headers=None, **fields):
    body = {"messages": user(text), "max_tokens": 1, **fields}
    usage = server.request("POST", CHAT, body, headers).json["usage"]
    return usage["prompt_tokens_details"]["cached_tokens"]


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        ({"user": "a"}, {"user": "b"}),
        ({"user": "a"}, {}),
        ({"user": "a"}, {"cache_salt": "a"}),
        ({"cache_salt": "a", "user": "u"}, {"cache_salt": "b", "user": "u"}),
        ({"safety_identifier": "a"}, {"safety_identifier": "b"}),
        ({"headers": {"x-api-key": "a"}}, {"headers": {"x-api-key": "b"}}),
    ],
)
def test_clients_that_can_be_told_apart_share_nothing(serve, mine, theirs):
    server = serve(LLAMA)
    assert [cached(server, **mine), cached(server, **theirs)] == [0, 0]
    assert min(cached(server, **mine), cached(server, **theirs)) > 128


@pytest.mark.parametrize("flags", [[], ["-api-key", "one", "-api-key", "two"]])
def test_each_of_several_keys_has_its_own_cache(serve, monkeypatch, flags):
    monkeypatch.setenv("TENSAI_API_KEYS", "three" if flags else "one, two")
    server = serve(LLAMA, *flags)
    assert server.request("GET", "/v1/models", headers={"x-api-key": "three"}).refusal(401)
    assert cached(server, headers={"Authorization": "Bearer one"}) == 0
    assert cached(server, headers={"Authorization": "Bearer two"}) == 0
    assert cached(server, headers={"x-api-key": "one", "Authorization": "Bearer other"}) > 128


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/v1/completions", {"prompt": SECRET, "max_tokens": 1}, "user"),
        ("/v1/responses", {"input": SECRET, "max_output_tokens": 1}, "user"),
        ("/v1/messages", {"messages": user(SECRET), "max_tokens": 1}, "metadata"),
        (
            "/v1/systemone",
            {"state": SECRET, "questions": {"q": {"type": "noul", "instructions": "Well?"}}},
            "cache_salt",
        ),
    ],
)
def test_every_route_keeps_them_apart(serve, path, body, field):
    def computed(name):
        before = server.metric("computed_tokens_total")
        named = {field: {"user_id": name} if field == "metadata" else name}
        assert server.request("POST", path, body | named).status == 200
        return server.metric("computed_tokens_total") - before

    server = serve(LLAMA)
    first = computed("a")
    assert computed("b") == first > computed("a") + 128


def test_a_guess_that_is_partly_right_looks_like_one_that_is_wrong(serve):
    start = SECRET.split("4821")[0]
    seen = set()
    for guess in "0000", "4000", "4800", "4820", "4821":
        server = serve(LLAMA)
        cached(server)
        seen.add(cached(server, start + guess))
    assert seen == {128}
