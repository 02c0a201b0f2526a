"""The chat page keeps its chats: over reloads, between tabs, and in files."""

import json

import pytest
from chromium import ONE_MODEL
from selenium.webdriver.common.keys import Keys
from server import wait_for

pytest_plugins = ["chromium"]

SAID = ".bubble, .answer"
TITLES = "#chats a span"


@pytest.fixture(scope="module")
def server(serve_for_all):
    return serve_for_all(["Hello"])


def exchange(page, question, answer):
    page.ask(question)
    page.finish(answer)


def new_chat(page):
    page.click("#new-chat")
    page.expect(".message")


def history(page):
    return [message["content"] for message in page.requests[-1]["messages"]]


def test_a_chat_and_its_draft_survive_a_reload(page, server):
    page.open(server)
    page.say("first")
    page.find("#prompt").send_keys("not yet", Keys.SHIFT, Keys.ENTER, Keys.SHIFT, "sent")
    page.driver.refresh()
    page.expect(SAID, "first", "Hello")
    new_chat(page)
    assert page.value("#prompt") == ""
    page.driver.back()
    page.expect(SAID, "first", "Hello")
    page.say("")
    assert history(page) == ["first", "Hello", "not yet\nsent"]


def test_a_reload_in_mid_reply_keeps_the_last_token(page, server):
    page.open(server, ONE_MODEL)
    # With the timer that stores a growing reply switched off, only the closing page can keep it.
    page.run("window.setInterval = () => 0")
    page.ask("Tell a story")
    page.emit(content="Once upon")
    page.expect(".answer", "Once upon")
    page.driver.refresh()
    page.expect(SAID, "Tell a story", "Once upon")
    assert page.texts(".facts")[0].endswith("interrupted")
    exchange(page, "Go on", "a time")
    assert history(page) == ["Tell a story", "Once upon", "Go on"]


def test_a_reply_goes_on_while_another_chat_is_shown(page, server):
    page.open(server, ONE_MODEL)
    page.ask("slow")
    page.emit(content="One")
    page.run("window.emitSlowly = emit")
    new_chat(page)
    exchange(page, "quick", "Done")
    page.run("window.emit = emitSlowly")
    page.emit(content=" two")
    page.click("#chats a[title=slow]")
    page.expect(SAID, "slow", "One two")
    page.finish(" three")
    page.driver.refresh()
    page.expect(SAID, "slow", "One two three")


def test_editing_and_regenerating_keep_each_version(page, server):
    page.open(server, ONE_MODEL)
    exchange(page, "a", "A")
    exchange(page, "b", "B1")
    page.click(".again")
    wait_for(lambda: len(page.requests) == 3)
    page.finish("B2")
    assert history(page) == ["a", "A", "b"]
    assert page.texts(f"{SAID}, .versions:not([hidden])") == ["a", "A", "b", "B2", "2 / 2"]

    page.click(".user:first-child .edit")
    page.show_as("edit", 1200, 800)
    page.ask("gain", field=".editor textarea")
    page.finish("C")
    assert (history(page), page.texts(SAID)) == (["again"], ["again", "C"])
    page.click(".user .previous")
    page.expect(SAID, "a", "A", "b", "B2")
    page.click(".assistant .previous")
    page.expect(SAID, "a", "A", "b", "B1")
    page.run("return import('./store.js').then(store => store.listChats())")  # waits for the write
    page.driver.refresh()
    page.expect(SAID, "a", "A", "b", "B1")
    exchange(page, "c", "D")
    assert history(page) == ["a", "A", "b", "B1", "c"]


def test_two_tabs_write_to_one_chat_and_lose_nothing(page, server):
    left = page.open(server, ONE_MODEL)
    exchange(page, "start", "Begun")
    right = page.open(server, ONE_MODEL, page.driver.current_url)
    page.expect(SAID, "start", "Begun")
    page.ask("from the right")
    page.emit(content="Right")

    page.switch_to(left)
    page.expect(SAID, "start", "Begun", "from the right", "Right")
    page.click(".user .edit")
    page.find(".editor textarea").clear()
    page.ask("from the left", field=".editor textarea")
    page.emit(content="Left")
    page.switch_to(right)
    page.finish(" ends")
    assert page.texts(SAID)[2:] == ["from the right", "Right ends"]
    page.switch_to(left)
    page.finish(" ends")

    page.driver.refresh()
    page.expect(SAID, "start", "Begun", "from the left", "Left ends")
    page.click(".user .previous")
    page.expect(SAID, "start", "Begun", "from the right", "Right ends")


def test_renaming_and_deleting_reach_a_tab_that_is_writing(page, server):
    writer = page.open(server, ONE_MODEL)
    page.ask("doomed")
    page.emit(content="Soon")
    other = page.open(server, ONE_MODEL)
    page.click("#chats .edit")
    page.find("#title").send_keys(Keys.END, " chat", Keys.ENTER)
    page.switch_to(writer)
    wait_for(lambda: page.driver.title == "doomed chat · tensai")

    page.switch_to(other)
    page.click("#chats .delete")
    page.click("#delete .outlined")
    page.expect(TITLES, "doomed chat")
    page.click("#chats .delete")
    page.click("#delete .primary")
    page.switch_to(writer)
    page.expect(f"{SAID}, {TITLES}")
    page.wait_for_end()
    count = """const {scanMessages} = await import("./store.js"), found = [];
        await scanMessages(message => found.push(message));
        return found.length"""
    assert page.run(count) == 0


def test_search_looks_in_titles_and_messages(page, server):
    page.open(server, ONE_MODEL)
    for question, answer in ("Lunch", "Try the little Café Rouge."), ("C++ (or not)", "Try it."):
        new_chat(page)
        exchange(page, question, answer)
    for query, titles in {
        "cafe LUNCH": ["Lunch"],
        "try": ["C++ (or not)", "Lunch"],
        "c++ (": ["C++ (or not)"],
        "try dinner": [],
        "rouge": ["Lunch"],
    }.items():
        page.find("#search").send_keys(Keys.CONTROL, "a", Keys.CONTROL, query)
        page.expect(TITLES, *titles)
    page.expect("#chats small", "…Café Rouge.")
    page.show_as("search", 1200, 800)


def test_chats_move_to_another_server_by_export_and_import(page, server, serve, tmp_path):
    (tmp_path / "note.txt").write_text("milk\n")
    page.open(server, ONE_MODEL)
    page.choose_files("#files", tmp_path / "note.txt")
    page.ask("What to buy?")
    page.emit(reasoning_content="It says\nmilk.")
    page.finish("**Milk**")
    assert page.download("#export", "What to buy.md").read_text() == (
        "# What to buy?\n\n## You\n\nFile: note.txt\n```\nmilk\n```\n\nWhat to buy?\n\n"
        "## only\n\n> It says\n> milk.\n\n**Milk**\n"
    )
    page.click("#open-settings")
    exported = page.download("#export-all", "tensai-chats.json").read_text()

    def load(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        page.choose_files("#import-file", tmp_path / name)
        wait_for(lambda: page.texts("#transfer-result")[0].startswith(name))
        return page.texts("#transfer-result")[0]

    page.open(serve(["Hello"]))
    page.click("#open-settings")
    assert "was not imported" in load("cut.json", exported[:-9])
    assert "was not made by" in load("other.json", "[]")
    for field, index, value in [
        ("parent", 0, json.loads(exported)["chats"][0]["leaf"]),
        ("attachments", 0, [{"name": "a", "url": "https://other.test/a.png"}]),
        ("content", 1, None),
        ("speed", 1, "fast"),
    ]:
        damaged = json.loads(exported)
        damaged["chats"][0]["messages"][index][field] = value
        result = load(f"{field}.json", json.dumps(damaged))
        assert result.endswith(f'message {index + 1} of chat 1 has no valid "{field}".')
    assert page.texts(TITLES) == []
    assert load("saved.json", exported + "\r\n", "utf-8-sig") == "saved.json: added 2 messages."
    assert load("again.json", exported) == "again.json: added 0 messages."
    page.click("#close-settings")
    page.click("#chats a")
    page.expect(f".file, {SAID}", "note.txt", "What to buy?", "Milk")


def test_a_chat_that_cannot_be_stored_goes_on_and_is_stored_later(page, server):
    page.open(server)
    page.run("""window.put = IDBObjectStore.prototype.put;
        IDBObjectStore.prototype.put = function () { this.transaction.abort(); };""")
    page.say("first")
    assert "could not store" in page.texts("#problem")[0]
    page.run("IDBObjectStore.prototype.put = put")
    page.say("second")
    page.driver.refresh()
    page.expect(SAID, "first", "Hello", "second", "Hello")
