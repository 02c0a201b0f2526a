import os
import pty
import re
import select
import signal
import termios
from pathlib import Path

import pytest
from models import scripted_llama
from program import FIXTURES, LLAMA, PROGRAM, chatml, host, refusal
from server import wait_for


def costs(err):
    """For each turn, the prompt's tokens and how many of them were cached."""
    return [
        tuple(map(int, pair)) for pair in re.findall(r"(\d+) prompt tokens \((\d+) cached", err)
    ]


def test_each_turn_computes_only_what_is_new(tmp_path):
    model = scripted_llama(tmp_path, ["One", " two"])
    outcome = host("chat", "-model", model, "-v", stdin="\ufeffa\r\n\r\nb\r\nc")
    assert outcome.out == "One two\n" * 3
    assert chatml("a", "One two", "b", "One two", "c") in outcome.err
    (first, none), (second, after_first), (_, after_second) = costs(outcome.err)
    assert (none, after_first, after_second) == (0, first + 2, second + 2)


@pytest.mark.parametrize("family", ["llama", "mistral"])
def test_a_template_that_rewrites_the_past_still_reuses_the_cache(tmp_path, family):
    # Mistral's window has moved past the first prompt when the second drops the reply.
    template = tmp_path / "t.jinja"
    template.write_text("{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}:")
    flags = ["-model", FIXTURES / family, "-chat-template", template, "-n", 150, "-presence", 2]
    first, second = "the rain in Spain " * 12, "stays"
    outcome = host("chat", *flags, "-v", stdin=f"{first}\n{second}\n")
    if family == "mistral":
        assert "; 150 tokens at" in outcome.err.split(first + second)[0]
    assert outcome.out == host("run", *flags, first).out + host("run", *flags, first + second).out
    (prompt, _), (_, cached) = costs(outcome.err)
    assert cached >= prompt - 2


def test_reasoning_stays_out_of_the_history(tmp_path):
    model = scripted_llama(tmp_path, ["<think>", "hm", "</think>", "Yes"])
    outcome = host("chat", "-model", model, "-v", stdin="a\nb\n")
    assert outcome.out == "Yes\nYes\n"
    assert chatml("a", "Yes", "b") in outcome.err


# A page of 64 tokens takes 80 KiB.
@pytest.mark.parametrize("limit", [["-ctx", 128], ["-kv-memory", "160K"]])
def test_a_full_context_drops_the_oldest_turns(tmp_path, limit):
    flags = ["-model", scripted_llama(tmp_path, ["Yes"]), "-system", "S", "-v", *limit]
    outcome = host("chat", *flags, stdin="\n".join("abcdefghij"))
    assert outcome.out == "Yes\n" * 10
    assert "the context is full: dropping the oldest" in outcome.err
    assert max(prompt for prompt, _ in costs(outcome.err)) < 128
    last = outcome.err.split("prompt of")[-1]
    assert "system\nS" in last
    assert chatml("i", "Yes", "j") in last
    assert "user\na" not in last


def test_a_turn_too_long_for_the_context_is_refused():
    assert "context holds 64" in refusal("chat", "-model", LLAMA, "-ctx", 64, stdin="z" * 99)


class Terminal:
    """The program on a pseudo-terminal of its own."""

    def __init__(self, *words, within=()):
        self.pid, self.keys = pty.fork()
        if self.pid == 0:
            command = [*within, PROGRAM, *map(str, words)]
            os.execve(command[0], command, {"TERM": "xterm", "LC_ALL": "C"})
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            self.status()
        os.close(self.keys)

    def type(self, text):
        os.write(self.keys, text.encode())

    def until(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.keys], [], [], 120)[0], self.unread[-500:]
            self.unread += os.read(self.keys, 65536)
        shown, self.unread = self.unread.split(text.encode(), 1)
        return shown.decode(errors="replace").replace("\r\n", "\n")

    def edit(self, text):
        """Starts a line, whose last key is unlike the others, and lets the editor wait for more."""
        shown = self.until("\n> ")
        assert not termios.tcgetattr(self.keys)[3] & termios.ECHO
        self.type(text)
        self.until(text[-1])
        while Path(f"/proc/{self.pid}/stat").read_text().split()[2] == "R":
            os.sched_yield()
        return shown

    def status(self):
        pid, self.pid = self.pid, 0
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def test_editing_history_and_ctrl_c_on_a_terminal(tmp_path):
    # A reply fills the terminal's buffer, and waits there, long before it can fill the context.
    model = scripted_llama(tmp_path, ["la" * 500 + " "], repeats=True)
    with Terminal("chat", "-model", model, "-v") as terminal:
        terminal.edit("héllp")
        terminal.type("\x7fo\n")
        assert chatml("héllo") in terminal.until("lalala")
        terminal.type("\x03")
        shown = terminal.edit("abandoned!")
        assert "was cut" not in shown
        ((first, _),) = costs(shown)

        terminal.type("\x03")
        terminal.edit("!")
        terminal.type("\x7f\x1b[A again\n")
        shown = terminal.until("again<|im_end|>\r\n<|im_start|>assistant\r\n")
        assert shown.endswith("user\nhéllo ")
        assert "abandoned" not in shown
        terminal.until("lalala")
        terminal.type("\x03")
        ((_, cached),) = costs(terminal.edit("!"))
        assert cached >= first

        terminal.type("\x7f\x04")
        assert terminal.status() == 0


def test_a_refused_turn_does_not_end_the_chat_on_a_terminal(tmp_path):
    with Terminal("chat", "-model", scripted_llama(tmp_path, ["Yes"]), "-ctx", 40) as terminal:
        terminal.edit("z" * 50 + "!")
        terminal.type("\n")
        assert "context holds 40" in terminal.edit("?")
        terminal.type("\n")
        terminal.until("Yes")


def test_a_signal_at_the_prompt_reaches_no_other_process_and_restores_the_terminal(tmp_path):
    # The terminal's session and process group hold only this shell and the chat.
    shell = ["/bin/sh", "-c", '"$0" "$@"; echo "survived $?"; read line']
    with Terminal("chat", "-model", scripted_llama(tmp_path, ["Yes"]), within=shell) as terminal:
        terminal.edit("z!")
        chat = Path(f"/proc/{terminal.pid}/task/{terminal.pid}/children").read_text()
        os.kill(int(chat), signal.SIGTERM)
        terminal.until(f"survived {128 + signal.SIGTERM}")
        assert termios.tcgetattr(terminal.keys)[3] & termios.ECHO


def test_ctrl_z_gives_the_terminal_back_and_the_line_goes_on(tmp_path):
    shell = ["/bin/sh", "-mc", '"$0" "$@"; echo "stopped"; read line; fg']
    model = scripted_llama(tmp_path, ["Yes"])
    with Terminal("chat", "-model", model, "-v", within=shell) as terminal:
        terminal.edit("before!")
        terminal.type("\x1a")
        terminal.until("stopped")
        assert termios.tcgetattr(terminal.keys)[3] & termios.ECHO
        terminal.type("\n")
        wait_for(lambda: not termios.tcgetattr(terminal.keys)[3] & termios.ECHO)
        terminal.type("\x7f after\n")
        assert chatml("before after") in terminal.until("Yes\r\n")
        terminal.edit("!")
        terminal.type("\x7f\x04")
        assert terminal.status() == 0


def test_sigterm_ends_a_reply_and_the_chat(tmp_path):
    model = scripted_llama(tmp_path, ["la" * 500 + " "], repeats=True)
    with Terminal("chat", "-model", model) as terminal:
        terminal.edit("!")
        terminal.type("\n")
        terminal.until("lalala")
        assert termios.tcgetattr(terminal.keys)[3] & termios.ECHO
        os.kill(terminal.pid, signal.SIGTERM)
        assert terminal.status() == -signal.SIGTERM
