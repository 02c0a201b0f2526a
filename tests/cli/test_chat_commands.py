"""Chat on a terminal: the commands, and saved chats."""

import base64
import json
import os
import shutil

import pytest
from models import scripted_llama
from program import LLAMA, VISION, chatml, host, request
from terminal import Terminal

PICTURE = VISION / "wide.png"
SYSTEM = "<|im_start|>system\n{}<|im_end|>\n"


@pytest.fixture
def yes(tmp_path):
    return scripted_llama(tmp_path, ["Yes"])


@pytest.fixture
def chat(yes):
    with Terminal("chat", "-model", yes, "-v") as terminal:
        terminal.prompt()
        yield terminal


def prompt_in(shown):
    """The one that -v tells."""
    told = shown.split(" tokens:\n", 1)[1]
    return told[: told.rindex("<|im_start|>assistant\n")] + "<|im_start|>assistant\n"


def contents(path):
    return [message["content"] for message in json.loads(path.read_text())["messages"]]


def load(terminal, path, recalled):
    """Each turn that /load shows again starts like a prompt."""
    shown = terminal.send(f"/load {path}")
    for _ in range(recalled):
        shown += terminal.prompt()
    return shown


def test_help_lists_the_commands_and_a_mistyped_one_is_not_sent(chat):
    shown = chat.send("/help")
    for name in ("clear", "system", "model", "think", "image", "retry", "save", "load", "bye"):
        assert f"\n/{name} " in shown
    assert "did you mean /retry?" in chat.send("/rety")
    assert "stands alone" in chat.send("/clear this up")
    assert prompt_in(chat.send(" /rety")) == chatml(" /rety")
    chat.type("/bye\r")
    assert chat.status() == 0


def test_system_applies_to_the_turns_so_far_and_outlives_clear(chat):
    chat.send("a")
    chat.send('/system """-v\rtwo"""')
    assert prompt_in(chat.send("b")) == SYSTEM.format("-v\ntwo") + chatml("a", "Yes", "b")
    chat.send("/clear")
    assert prompt_in(chat.send("c")) == SYSTEM.format("-v\ntwo") + chatml("c")
    chat.send("/system off")
    assert prompt_in(chat.send("d")) == chatml("c", "Yes", "d")


def test_think_reaches_the_template(yes, tmp_path):
    (tmp_path / "t.jinja").write_text("{{ messages[-1].content }}={{ enable_thinking }};\n\n")
    with Terminal("chat", "-model", yes, "-v", "-chat-template", tmp_path / "t.jinja") as chat:
        chat.prompt()
        for command, value in [
            ("/think", "True"),
            ("/think", "False"),
            ("/think auto", ""),
            ("/set think", "True"),
            ("/set nothink", "False"),
        ]:
            chat.send(command)
            assert f"a={value};" in chat.send("a")


def test_retry_replaces_a_greedy_answer_by_a_sampled_one(tmp_path):
    flags = ["-model", LLAMA, "-n", 12]
    with Terminal("chat", *flags, "-seed", 5) as chat:
        chat.prompt()
        assert "no message" in chat.send("/retry")
        for line in ("a", "/retry", "/clear", "a", "/retry", f"/save {tmp_path}/c.json"):
            chat.send(line)
    again = host("run", *flags, "-temp", 0.8, "-seed", 7, "-json", "a").json["content"]
    assert again != host("run", *flags, "-json", "a").json["content"]
    assert contents(tmp_path / "c.json") == ["a", again]


def test_set_changes_a_flag_and_retry_sends_a_refused_message_again(yes):
    with Terminal("chat", "-model", yes, "-v", "-ctx", 40) as chat:
        chat.prompt()
        assert "context holds 40" in chat.send("z" * 50)
        assert "takes a number" in chat.send("/set temp hot")
        chat.send("/set parameter top_k 7")
        chat.send("/set ctx 200")
        assert prompt_in(chat.send("/retry")) == chatml("z" * 50)
        assert "-temp 0 -topp 0.9 -topk 7 " in chat.send("/show")


def test_another_model_goes_on_with_the_chat(chat, tmp_path):
    (tmp_path / "other").mkdir()
    no = scripted_llama(tmp_path / "other", ["No"])
    chat.send("/system S")
    chat.send("a")
    chat.send(f"/model {no}")
    assert "No" in chat.send("b")
    assert prompt_in(chat.send("c")) == SYSTEM.format("S") + chatml("a", "Yes", "b", "No", "c")


@pytest.mark.parametrize("broken", ["config.json", "model.safetensors", "tokenizer.json", None])
def test_a_model_that_fails_leaves_the_chat_usable(chat, tmp_path, broken):
    if broken:
        shutil.copytree(LLAMA, tmp_path / "bad")
        os.truncate(tmp_path / "bad" / broken, 100)
    chat.send("a")
    shown = chat.send(f"/model {tmp_path}/bad")
    assert "The model is" not in shown
    assert (broken or "bad") in shown.split("\n", 1)[1]
    shown = chat.send("b")
    assert prompt_in(shown) == chatml("a", "Yes", "b")
    assert shown.count("Yes") == 2


def test_a_saved_chat_is_private_and_goes_on_in_another_process(chat, yes, tmp_path):
    for line in ("/system S", "/think off", 'a\t"é"', "/save notes"):
        chat.send(line)
    path = tmp_path / "tensai/chats/notes.json"
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    messages = [("system", "S"), ("user", 'a\t"é"'), ("assistant", "Yes")]
    assert json.loads(path.read_text()) == {
        "format": "tensai-chat",
        "version": 1,
        "model": str(yes),
        "think": False,
        "messages": [{"role": role, "content": text} for role, text in messages],
    }
    with Terminal("chat", "-model", yes, "-v") as other:
        other.prompt()
        assert "notes" in other.send("/load")
        assert "Loaded 1 turn" in load(other, "notes", 1)
        assert prompt_in(other.send("b")).startswith(SYSTEM.format("S") + chatml('a\t"é"') + "Yes")
        other.send("/save")
    assert "changed by another program" in chat.send("/save")
    assert contents(path)[-2:] == ["b", "Yes"]
    assert os.listdir(path.parent) == ["notes.json"]


def test_save_keeps_the_turns_that_the_context_dropped(yes, tmp_path):
    with Terminal("chat", "-model", yes, "-ctx", 128) as chat:
        chat.prompt()
        assert "dropping the oldest" in "".join(map(chat.send, "abcdefghij"))
        chat.send(f"/save {tmp_path}/c.json")
    assert contents(tmp_path / "c.json")[::2] == list("abcdefghij")


def test_save_replaces_another_chat_only_if_told_to_and_never_another_file(chat, tmp_path):
    path, foreign = tmp_path / "c.json", tmp_path / "request.json"
    for line in ("a", f"/save {path}", "/clear", "b"):
        chat.send(line)
    assert "holds another chat" in chat.send(f"/save {path}")
    assert contents(path) == ["a", "Yes"]
    (tmp_path / "link.json").symlink_to(path)
    chat.send(f"/save! {tmp_path}/link.json")
    assert contents(path) == ["b", "Yes"]

    foreign.write_text(request("q", "r", temperature=1))
    load(chat, foreign, 1)
    os.mkfifo(tmp_path / "pipe")
    for target in (foreign, tmp_path / "pipe", tmp_path):
        assert "not a saved chat" in chat.send(f"/save! {target}")
    assert foreign.read_text() == request("q", "r", temperature=1)
    assert "cannot write" in chat.send(f"/save {tmp_path}/missing/c.json")


def test_a_request_with_calls_that_windows_saved_is_loaded_and_kept(chat, tmp_path):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"x": 1}'}}
    messages = [
        {"role": "user", "content": "q"},
        {"role": "assistant", "content": "", "reasoning_content": "hm", "tool_calls": [call]},
        {"role": "tool", "content": "2", "tool_call_id": "c1"},
        {"role": "assistant", "content": "r"},
    ]
    text = json.dumps({"messages": messages}, indent=1)
    (tmp_path / "in.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    load(chat, tmp_path / "in.json", 1)
    chat.send(f"/save {tmp_path}/out.json")
    assert json.loads((tmp_path / "out.json").read_text())["messages"] == messages


def with_picture(url):
    part = {"type": "image_url", "image_url": {"url": url}}
    return json.dumps({"messages": [{"role": "user", "content": [part]}]})


DAMAGED = {
    request("q", "r")[:-9]: "line 1",
    "": "line 1",
    "[]": "expected a JSON object",
    "{}": "messages: expected a list",
    '{"format": "tensai-chat", "version": 2, "messages": []}': "version 2",
    '{"messages": [{"role": "user", "content": 3}]}': "messages[0].content: expected a string",
    '{"messages": [{"role": "king", "content": ""}]}': "messages[0].role",
    with_picture("file:///a.png"): "the picture itself",
    with_picture("data:image/png;base64,AAAA"): "takes no pictures",
}


def test_a_damaged_chat_is_named_and_loses_nothing(chat, tmp_path):
    chat.send("/system S")
    chat.send("a")
    for text, problem in DAMAGED.items():
        (tmp_path / "bad.json").write_text(text)
        shown = " ".join(chat.send(f"/load {tmp_path}/bad.json").split())
        assert f"cannot load {tmp_path}/bad.json: " in shown
        assert problem in shown
    assert "takes no pictures" in chat.send(f"/image {PICTURE}")
    assert prompt_in(chat.send("b")) == SYSTEM.format("S") + chatml("a", "Yes", "b")


def test_a_picture_is_seen_as_with_the_flag_and_is_saved(tmp_path):
    flags = ["-model", VISION, "-n", 6]
    picture = shutil.copy(PICTURE, tmp_path / "my picture.png")
    (tmp_path / "cut.png").write_bytes(PICTURE.read_bytes()[:60])
    with Terminal("chat", *flags) as chat:
        chat.prompt()
        assert "cut.png: " in chat.send(f"/image {tmp_path}/cut.png")
        for line in (f"/image {tmp_path}/my\\ picture.png", "What?", f"/save {tmp_path}/c.json"):
            chat.send(line)
        assert "this chat has some" in chat.send(f"/model {LLAMA}")
    url = "data:image/png;base64," + base64.b64encode(PICTURE.read_bytes()).decode()
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What?"}]
    assert contents(tmp_path / "c.json")[0] == parts

    expected = host("chat", *flags, "-image", picture, stdin="What?\nAnd?\n").out
    os.remove(picture)
    (tmp_path / "bad.json").write_text(with_picture(url[:102]))
    with Terminal("chat", *flags) as chat:
        chat.prompt()
        load(chat, tmp_path / "c.json", 1)
        assert "bad.json: messages[0].content[0]" in chat.send(f"/load {tmp_path}/bad.json")
        chat.send("And?")
        chat.send("/save")
    assert "".join(f"{text}\n" for text in contents(tmp_path / "c.json")[1::2]) == expected
