"""Chat on a terminal: typing, pasting and signals."""

import os
import signal
from pathlib import Path

import pytest
from models import scripted_llama
from program import chatml
from terminal import Terminal
from test_chat import costs

CODE = "def f():\n\tif é:\n\n\t\treturn '日本'"


@pytest.fixture
def yes(tmp_path):
    return scripted_llama(tmp_path, ["Yes"])


@pytest.fixture
def endless(tmp_path):
    """Its reply fills the terminal's buffer, and waits there, long before the context is full."""
    return scripted_llama(tmp_path, ["la" * 500 + " "], repeats=True)


@pytest.fixture
def terminal(yes):
    with Terminal("chat", "-model", yes, "-v", "-ctx", 4000, size=(80, 24)) as opened:
        opened.prompt()
        yield opened


def edit(terminal, text):
    """Types the text, whose last key is unlike the others, and lets the editor wait for more."""
    terminal.type(text)
    terminal.until(text[-1])
    while Path(f"/proc/{terminal.pid}/stat").read_text().split()[2] == "R":
        os.sched_yield()


def test_editing_history_and_ctrl_c(endless):
    with Terminal("chat", "-model", endless, "-v") as terminal:
        terminal.prompt()
        terminal.type("héllp\x7fo\n")
        assert chatml("héllo") in terminal.until("lalala")
        terminal.type("\x03")
        shown = terminal.prompt()
        assert "was cut" not in shown
        ((first, _),) = costs(shown)

        edit(terminal, "abandoned!")
        terminal.type("\x03")
        terminal.prompt()
        terminal.type("\x1b[A again\n")
        shown = terminal.until("again<|im_end|>\r\n<|im_start|>assistant\r\n")
        assert shown.endswith("user\nhéllo ")
        assert "abandoned" not in shown
        terminal.until("lalala")
        terminal.type("\x03")
        ((_, cached),) = costs(terminal.prompt())
        assert cached >= first

        terminal.type("\x04")
        assert terminal.status() == 0


def test_a_paste_is_one_turn_that_can_be_edited(terminal):
    terminal.type("Explain: ")
    terminal.paste(CODE)
    terminal.type("\x1b[A\x1b[A" + "\x1b[C" * 6 + "# c" + "\x1b[B" * 3 + "\x05!")
    terminal.wait_for(lambda: terminal.rows[-1].endswith("!"))
    code = ["> Explain: def f():", "        if é:# c", "", "                return '日本'!"]
    assert terminal.rows[-4:] == code
    assert chatml("Explain: " + CODE.replace("é:", "é:# c") + "!") in terminal.send()


@pytest.mark.parametrize("line_end", ["\r", "\r\n", "\n"])
@pytest.mark.parametrize("marks", [("\x1b[200~", "\x1b[201~"), ("", "")], ids=["marked", "bare"])
def test_a_paste_with_any_line_ends_is_one_turn(terminal, line_end, marks):
    terminal.type(marks[0] + CODE.replace("\n", line_end) + marks[1])
    terminal.wait_for(lambda: "return" in terminal.rows[-1])
    assert chatml(CODE) in terminal.send()


def test_a_large_paste_has_a_label_that_history_and_backspace_keep_whole(terminal):
    text = "".join(f"{number}\tline é\n" for number in range(100))
    terminal.paste("unwanted\n" * 50)
    terminal.type("\x7f")
    terminal.paste(text)
    terminal.type("Why?")
    terminal.wait_for(lambda: terminal.rows[-1] == "> [paste 2: 100 lines]Why?")
    assert chatml(text + "Why?") in terminal.send()
    assert chatml(text + "Why?", "Yes", text + "Why?") in terminal.send("\x1b[A")


def test_a_paste_of_a_megabyte_arrives_whole(terminal, tmp_path):
    text = "some\t日本語 [201~\n" * 50_000 + "end"
    terminal.type("/system ")
    terminal.paste(text)
    terminal.send()
    terminal.send(f"/save {tmp_path}/big.json")
    assert text.replace("\n", r"\n").replace("\t", r"\t") in (tmp_path / "big.json").read_text()


@pytest.mark.parametrize(
    "text", ["/clear\nthis up", '"""A docstring', "/usr/bin/x fails", "a\x1b[2Jb"]
)
def test_a_paste_is_not_taken_for_a_command_or_for_quotes(terminal, text):
    terminal.paste(text)
    assert chatml(text.replace("\x1b", r"\x1B")) in terminal.send()


@pytest.mark.parametrize(("data", "problem"), [(b"caf\xe9", "not UTF-8"), (b"a\0b", "zero byte")])
def test_a_paste_that_is_not_text_is_refused(terminal, data, problem):
    terminal.paste(data)
    assert problem in terminal.send()
    assert chatml("a") in terminal.send("a")


def test_what_is_pasted_during_a_reply_waits_unseen(tmp_path):
    model = scripted_llama(tmp_path, ["la" * 500 + " "], repeats=True)
    with Terminal("chat", "-model", model, "-v", "-n", 150, "-ctx", 400_000) as terminal:
        terminal.prompt()
        terminal.type("a\r")
        terminal.until("lalala")
        terminal.paste("/system " + CODE)
        terminal.type("\r/system\r")
        assert "return" not in terminal.prompt()
        assert "is set" in terminal.prompt()
        assert CODE in terminal.prompt()


@pytest.mark.parametrize(
    "keys",
    ['"""\r/one\r\r\ttwo\r"""', '"""/one\r\r\ttwo"""', '"""/one\x1b\r\x1b[13;2u\ttwo"""'],
    ids=["quotes alone", "quotes with text", "alt and shift"],
)
def test_a_message_of_several_lines(terminal, keys):
    shown = terminal.send(keys)
    assert chatml("/one\n\n\ttwo") in shown


def test_ctrl_c_abandons_all_lines_of_a_message(terminal):
    terminal.type('"""one\r')
    terminal.until("... ")
    edit(terminal, "two!")
    terminal.type("\x03")
    terminal.prompt()
    assert chatml("three") in terminal.send("three")


def test_tab_completes_commands_and_paths(terminal, tmp_path):
    (tmp_path / "a long name.png").touch()
    terminal.type("/s\t")
    terminal.wait_for(lambda: terminal.rows[-1] == "> /s" and "/save" in terminal.rows[-2])
    assert terminal.rows[-2].split() == ["/system", "/save", "/set", "/show"]
    terminal.type(f"\x7fim\t{tmp_path}/a l\t")
    terminal.wait_for(lambda: "".join(terminal.rows).endswith("name.png"))


def test_pastes_work_in_the_vi_mode_of_editrc(yes, tmp_path):
    (tmp_path / ".editrc").write_text("bind -v\n")
    with Terminal("chat", "-model", yes, "-v", variables={"HOME": str(tmp_path)}) as terminal:
        terminal.prompt()
        terminal.paste(CODE)
        assert chatml("X" + CODE) in terminal.send("\x1b0iX")


def test_a_refused_turn_does_not_end_the_chat(yes):
    with Terminal("chat", "-model", yes, "-ctx", 40) as terminal:
        terminal.prompt()
        assert "context holds 40" in terminal.send("z" * 50)
        assert "Yes" in terminal.send("?")


def test_a_signal_at_the_prompt_reaches_no_other_process_and_restores_the_terminal(yes):
    # The terminal's session and process group hold only this shell and the chat.
    shell = ["/bin/sh", "-c", '"$0" "$@"; echo "survived $?"; read line']
    with Terminal("chat", "-model", yes, within=shell) as terminal:
        terminal.prompt()
        assert not terminal.is_as_usual
        chat = Path(f"/proc/{terminal.pid}/task/{terminal.pid}/children").read_text()
        os.kill(int(chat), signal.SIGTERM)
        terminal.until(f"survived {128 + signal.SIGTERM}")
        assert terminal.is_as_usual


def test_ctrl_z_gives_the_terminal_back_and_the_line_goes_on(yes):
    shell = ["/bin/sh", "-mc", '"$0" "$@"; echo "stopped"; read line; fg; echo "ended $?"; read x']
    with Terminal("chat", "-model", yes, "-v", within=shell) as terminal:
        terminal.prompt()
        edit(terminal, "before!")
        terminal.type("\x1a")
        terminal.until("stopped")
        assert terminal.is_as_usual
        terminal.type("\n")
        terminal.until("\x1b[?2004h")
        assert chatml("before after") in terminal.send("\x7f after")
        terminal.type("/bye\r")
        terminal.until("ended 0")
        assert terminal.is_as_usual


def test_sigterm_ends_a_reply_and_the_chat(endless):
    shell = ["/bin/sh", "-c", '"$0" "$@"; echo "ended $?"; read line']
    with Terminal("chat", "-model", endless, within=shell) as terminal:
        terminal.prompt()
        terminal.type("a\r")
        terminal.until("lalala")
        chat = Path(f"/proc/{terminal.pid}/task/{terminal.pid}/children").read_text()
        os.kill(int(chat), signal.SIGTERM)
        terminal.until(f"ended {128 + signal.SIGTERM}")
        assert terminal.is_as_usual
