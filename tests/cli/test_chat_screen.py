"""Chat on a terminal: what the screen shows of a reply."""

import re

import pytest
from models import scripted_llama
from terminal import Terminal

REPLY = [
    "## Ti",
    "tle\n\nThe **quick",
    " brown** fox jum",
    "ps over 日本語の",
    "文章です。\n\n- a `lazy` dog that sleeps all day\n\n| A | B |\n|-|-|\n| 1 |",
    " 2 |\n| three | 4 |\n\n``",
    "`c\n\tint *a = *b;\n```",
]
STEERING = "a\x1b[2J\x1b]0;title\x07\u009b31m\rb\x08"


def screen_after(tmp_path, script, *flags, **options):
    """The terminal once a message has been answered, and the rows of the answer."""
    with Terminal(
        "chat", "-model", scripted_llama(tmp_path, script), *flags, **options
    ) as terminal:
        terminal.prompt()
        terminal.send("Hi")
        return terminal, terminal.rows[terminal.rows.index("> Hi") + 1 : -2]


def cell_of(terminal, word):
    row = next(number for number, text in enumerate(terminal.rows) if word in text)
    return terminal.screen.buffer[row][terminal.rows[row].index(word)]


def test_markdown_is_styled_and_wrapped(tmp_path):
    terminal, rows = screen_after(tmp_path, REPLY, size=(24, 40))
    assert rows == [
        "Title",
        "",
        "The quick brown fox",
        "jumps over 日本語の文章",
        "です。",
        "",
        "• a lazy dog that",
        "  sleeps all day",
        "",
        "A     │ B",
        "──────┼──",
        "1     │ 2",
        "three │ 4",
        "",
        "```c",
        "        int *a = *b;",
        "```",
    ]
    assert [cell_of(terminal, word).bold for word in ("Title", "brown", "fox")] == [1, 1, 0]
    assert [cell_of(terminal, word).fg for word in ("lazy", "dog")] == ["cyan", "default"]
    assert b"\n\tint *a = *b;\r\n" in terminal.written


def test_a_table_taller_than_the_screen_leaves_no_draft_behind(tmp_path):
    script = ["| N |\n|-|\n", *(f"| {'x' * length} |\n" for length in range(1, 13))]
    with Terminal("chat", "-model", scripted_llama(tmp_path, script), size=(80, 6)) as terminal:
        scrolled = []
        scroll = terminal.screen.index

        def keep_top_row():
            if terminal.screen.cursor.y == terminal.screen.lines - 1:
                scrolled.append(terminal.screen.display[0].rstrip())
            scroll()

        terminal.screen.index = keep_top_row
        terminal.prompt()
        terminal.send("Hi")
        rows = scrolled + terminal.rows
    assert rows[rows.index("> Hi") + 1 : -2] == ["N", "─" * 12, *("x" * n for n in range(1, 13))]


def test_no_color_leaves_the_marks_and_sets_no_style(tmp_path):
    terminal, rows = screen_after(tmp_path, REPLY, size=(24, 40), variables={"NO_COLOR": "1"})
    assert rows[:3] == ["## Title", "", "The **quick brown** fox"]
    assert not re.search(rb"\x1b\[[\d;]*m", terminal.written)


def test_a_dumb_terminal_gets_no_escape_sequence(tmp_path):
    terminal, rows = screen_after(tmp_path, ["**a**", STEERING], variables={"TERM": "dumb"})
    assert rows[0].startswith(r"**a**a\x1B[2J")
    assert b"\x1b" not in terminal.written


@pytest.mark.parametrize("start", ["Say ", "```\n", "<think>"])
def test_a_model_cannot_steer_the_terminal(tmp_path, start):
    terminal, rows = screen_after(tmp_path, [start, STEERING], "-think")
    assert r"a\x1B[2J\x1B]0;title\x07\x9B31mb\x08" in "\n".join(rows)
    assert terminal.screen.title == ""


def test_nor_can_it_through_run(tmp_path):
    with Terminal("run", "-model", scripted_llama(tmp_path, [STEERING]), "Hi") as terminal:
        assert terminal.until("\r\n") == r"a\x1B[2J\x1B]0;title\x07\x9B31mb\x08"


def test_a_reply_that_is_redirected_stays_as_it_is(tmp_path):
    shell = ["/bin/sh", "-c", f'"$0" "$@" >{tmp_path}/log']
    screen_after(tmp_path, REPLY, within=shell, size=(24, 40))
    assert (tmp_path / "log").read_text() == "".join(REPLY) + "\n"


def test_the_live_line_tells_of_loading_reading_and_thinking_and_then_goes(tmp_path):
    model = scripted_llama(tmp_path, ["<think>", "secret", "</think>", "Yes"])
    with Terminal("chat", "-model", model, "-chunk", 16, size=(40, 40)) as terminal:
        assert "Loading /" in terminal.prompt()
        shown = terminal.send("z" * 30)
        counts = re.findall(r"Reading: (\d+) of (\d+) tokens", shown)
        assert len(set(counts)) >= 3
        assert counts[-1][0] == counts[-1][1]
        assert "Thinking" in shown
        assert "secret" not in shown
        assert terminal.rows[0].startswith("/help")
        assert terminal.rows[2:] == ["> " + "z" * 30, "Yes", "", ">"]


def test_reasoning_that_is_asked_for_is_shown(tmp_path):
    _, rows = screen_after(tmp_path, ["<think>", "hm", "</think>", "Yes"], "-think")
    assert rows == ["<think>", "hm", "</think>", "", "Yes"]
