"""Text as people save it, and standard streams that are closed, full or endless."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from models import copy_llama, edit_json
from program import FIXTURES, LLAMA, PROGRAM, host, refusal, request

MODEL = ["-model", LLAMA]
EMBED = ["embed", "-model", FIXTURES / "bert"]
TEXT = "Résumé:\n雨が降る\n" * 2
SCHEMA = json.dumps({"enum": ["é雨"]}, ensure_ascii=False, indent=1) + "\n"
QUESTIONS = '{"state": "é雨",\n"questions": {"a": {"type": "noul", "instructions": "Wet?"}}}\n'
TEMPLATE = "{% for m in messages %}\né雨\n{{ m.content }}\n{% endfor %}\nbot:\n"
FILE = object()
# Each reads its text from the file that takes FILE's place, or else from stdin.
READERS = {
    "prompt": (["run", *MODEL, "-n", 4], TEXT),
    "turns": (["chat", *MODEL, "-n", 4], TEXT),
    "question": (["ask", *MODEL, "-yesno"], TEXT),
    "batch": (["ask", *MODEL, "-batch"], QUESTIONS),
    "lines": (EMBED, TEXT),
    "request": (["template", *MODEL], '{"messages":\n[{"role": "user", "content": "é雨"}]}\n'),
    "schema": (["run", *MODEL, "-schema", FILE, "hi"], SCHEMA),
    "template": (["run", *MODEL, "-n", 4, "-chat-template", FILE, "hi"], TEMPLATE),
    "corpus": (["perplexity", *MODEL, "-ctx", 32, "-file", FILE], TEXT),
    "tokens": (["tokenize", *MODEL, "-file", FILE], "é雨"),
}


def feed(call, reader, saved, folder):
    words, _ = READERS[reader]
    path = folder / "mes données 雨.txt"
    path.write_bytes(saved)
    return call(*(path if word is FILE else word for word in words), stdin=saved)


@pytest.mark.parametrize("reader", READERS)
def test_the_way_of_saving_changes_nothing(reader, tmp_path):
    _, text = READERS[reader]
    expected = feed(host, reader, text.encode(), tmp_path).out
    assert expected.strip()
    for saved in ("\ufeff" + text.replace("\n", "\r\n"), text.replace("\n", "\r"), text.rstrip()):
        assert feed(host, reader, saved.encode(), tmp_path).out == expected, saved


@pytest.mark.parametrize("reader", READERS)
def test_another_encoding_is_named(reader, tmp_path):
    _, text = READERS[reader]
    for encoding in ("latin-1", "shift_jis", "utf-16", "utf-16-le", "utf-16-be"):
        saved = text.replace("Résumé", "é雨").encode(encoding, errors="ignore")
        assert "UTF-8" in feed(refusal, reader, saved, tmp_path), encoding
    assert "zero byte at offset 1" in feed(refusal, reader, "hi".encode("utf-16-le"), tmp_path)


def test_a_bad_line_is_named_by_its_number():
    assert "line 4 of stdin is not UTF-8" in refusal(*EMBED, stdin=b"a\r\n\r\nb\r\n\xe9")


def test_a_pipe_is_a_file_too():
    expected = host("tokenize", *MODEL, TEXT).out
    assert host("tokenize", *MODEL, "-file", "/dev/stdin", stdin=TEXT).out == expected


def test_a_dash_stands_for_the_lines_to_embed():
    assert host(*EMBED, "a", "-", stdin="b\nc\n").out == host(*EMBED, "a", "b", "c").out


@pytest.mark.parametrize("command", ["run", "chat", "template"])
def test_stdin_serves_one_purpose(command):
    assert "only one -" in refusal(command, *MODEL, "-chat-template", "-", stdin="x", status=2)


def shell(line, *words, stdin=""):
    """In the line, "$@" is the program with these words."""
    command = ["bash", "-o", "pipefail", "-c", line, "bash", PROGRAM, *map(str, words)]
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=600, check=False
    )


@pytest.mark.parametrize("command", [["run", "-n", 1], ["ask", "-yesno"]], ids=lambda w: w[0])
@pytest.mark.parametrize("line", ['cat NOTES | "$@"', '"$@" < NOTES'])
def test_a_pipe_or_a_file_comes_before_the_prompt(command, line, tmp_path):
    notes = tmp_path / "notes"
    notes.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    words = [*command, *MODEL, "-json"]
    found = json.loads(shell(line.replace("NOTES", str(notes)), *words, "Sum", "up").stdout)
    expected = host(*words, "one\ntwo\n\nSum up").json
    for key in {"content", "prompt_tokens", "probabilities"} & set(expected):
        assert found[key] == expected[key]


def test_the_prompt_flag_leaves_stdin_to_the_next_reader():
    done = shell('"$@" >/dev/null; cat', "run", *MODEL, "-n", 1, "-prompt", "-", stdin="mine")
    assert done.stdout == "mine"


@pytest.mark.parametrize("command", ["run", "ask", "embed", "tokenize"])
@pytest.mark.parametrize("name", ["llama3.2:1b", "Qwen/Qwen3-0.6B", LLAMA, LLAMA / "model.gguf"])
def test_a_model_as_the_first_word_is_not_taken_for_text(command, name):
    flags = ["-yesno"] if command == "ask" else []
    assert f"give it as -model {name}" in refusal(command, *flags, name, "hi", status=2)


def test_a_text_may_start_with_a_model_s_name():
    assert host("tokenize", *MODEL, "a/b-1").json
    assert host("embed", "--", "a/b-1").json["tokens"] == 7


@pytest.mark.parametrize(
    "words",
    [
        ["serve", "-addr", "127.0.0.1:0", "-embed"],
        ["run", "-prompt"],
        ["run", "hi", "-schema"],
        ["ask", "Which?", "-choice"],
        ["ask", "-yesno", "Well?", "-state"],
        ["perplexity", "-file"],
    ],
    ids=lambda words: words[0] + words[-1],
)
def test_a_second_input_does_not_push_out_the_first(words):
    assert "given more than once" in refusal(*words, "a,b", words[-1], "c,d", status=2)


def test_endless_input_is_refused():
    assert "zero byte at offset 0" in refusal("tokenize", *MODEL, "-file", "/dev/zero")
    assert "stdin has more than 256 MiB" in shell('yes | "$@"', "run", *MODEL).stderr
    assert "at most 10000 texts" in shell('yes | "$@"', *EMBED, "-sim").stderr


def test_endless_lines_are_embedded_as_they_come():
    done = shell('yes | "$@" | head -n 300', *EMBED)
    assert done.stderr == ""
    assert [json.loads(line)["index"] for line in done.stdout.splitlines()] == list(range(300))


WRITERS = [
    ["run", *MODEL, "-n", 2],
    ["chat", *MODEL, "-n", 2],
    ["ask", *MODEL, "-yesno"],
    ["bench", *MODEL, "-cpu", "-p", 1, "-n", 0, "-r", 1],
    EMBED,
    *([command, *MODEL] for command in ("inspect", "plan", "template", "tokenize")),
    ["perplexity", *MODEL, "-ctx", 32, "-file", "-"],
    ["help"],
]


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: words[0])
def test_lost_output_is_a_failure_unless_its_reader_has_left(words):
    for redirection in (">&-", ">/dev/full"):
        done = shell(f'"$@" {redirection}', *words, stdin=request("a"))
        assert done.returncode == 1
        assert "cannot write the output" in done.stderr
    done = shell('exec > >(:); wait $!; "$@"', *words, stdin=request("a"))
    assert (done.returncode, done.stderr) == (0, "")


def test_a_file_s_text_in_an_error_is_one_short_line_of_plain_text(tmp_path):
    model = copy_llama(tmp_path)
    edit_json(model / "config.json", model_type="a\x1b[31m\nb")
    assert r"a\x1B[31m b" in refusal("run", "-model", model, "hi")
    message = refusal("run", "-sampling", "雨" * 9000, status=2)
    assert len(message.encode()) < 2100
    assert "雨 [" in message
    assert "more bytes] 雨" in message


def test_a_closed_stdin_is_no_empty_text():
    done = shell('"$@" <&-', "chat", *MODEL)
    assert done.returncode == 1
    assert "of stdin: Bad file descriptor" in done.stderr


def test_no_file_takes_the_place_of_a_closed_stream(tmp_path):
    os.mkfifo(tmp_path / "text")
    line = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    with subprocess.Popen([*line, PROGRAM, "tokenize", *MODEL, "-file", tmp_path / "text"]) as run:
        with (tmp_path / "text").open("w"):
            streams = [Path(f"/proc/{run.pid}/fd/{number}").resolve() for number in range(3)]
        assert streams == [Path("/dev/null")] * 3


@pytest.mark.parametrize("words", [["run", *MODEL], ["chat", *MODEL], EMBED], ids=lambda w: w[0])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_wait_for_input(words, number):
    with subprocess.Popen(
        [PROGRAM, *words], stdin=subprocess.PIPE, preexec_fn=take_interrupts
    ) as run:
        # More than a pipe holds, so the program is reading by the time that this returns.
        run.stdin.write(b" " * (1 << 17))
        run.stdin.flush()
        run.send_signal(number)
        assert run.wait(timeout=120) == -number


def take_interrupts():
    """A shell's background jobs ignore them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_gguf_in_the_current_folder_is_found_and_not_overwritten(tmp_path, monkeypatch):
    shutil.copy(LLAMA / "model.gguf", tmp_path / "x.gguf")
    monkeypatch.chdir(tmp_path)
    assert "also an input" in refusal("logits", "-model", "x.gguf", "-ids", 1, "-o", "./x.gguf")
    flags = ["-f32", "-n", 4, "hi"]
    assert host("run", "-model", "x.gguf", *flags).out == host("run", *MODEL, *flags).out
