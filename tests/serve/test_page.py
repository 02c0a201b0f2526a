"""The chat page: one conversation, its controls and its files."""

import base64
import io
import json
import re

import pytest
from chromium import LAN_NAME, ONE_MODEL
from PIL import Image
from program import VISION
from scripts import TEMPLATE
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from server import last_prompt, wait_for

pytest_plugins = ["chromium"]

MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=1</script>'
LESSON = [
    "<think>",
    "They want *sorting*, so compare the two ways.",
    "</think>",
    "## Sorting a list\nUse **`sorted`** for a *new* list, ",
    "and keep my_long_name as it is:\n\n```python\nnames = sorted(people, key=lambda person: ",
    "person.age < 18, reverse=True)  # <b>stable</b>\n```\n",
    "1. It is stable.\n   - Ties keep their order.\n2. It takes $O(n \\log n)$ steps.\n\n",
    "| call | in place |\n|---|---|\n| `sorted(x)` | no |\n| `x.sort()` | yes |\n\n",
    "$$\\log_2 n! = \\sum_{k=1}^n \\log_2 k$$\n> See [the guide](https://docs.test/sorting).",
]


@pytest.fixture(scope="module")
def hello(serve_for_all):
    return serve_for_all(["Hello"], *TEMPLATE, "-v")


def test_a_reply_with_reasoning_and_markdown(page, serve):
    server = serve(LESSON, "-v")
    page.open(server)
    assert page.value("#model") == "model"
    page.show_as("empty", 1200, 800)
    page.say("How do I sort a list in Python?")
    assert page.texts(".answer :is(h3, strong code, em)") == ["Sorting a list", "sorted", "new"]
    assert page.texts("pre")[0].endswith("< 18, reverse=True)  # <b>stable</b>")
    assert page.texts(".hljs-keyword") == ["lambda"]
    assert page.texts("ol ul li") == ["Ties keep their order."]
    assert page.texts("td") == ["sorted(x)", "no", "x.sort()", "yes"]
    assert page.find("blockquote a").get_attribute("href") == "https://docs.test/sorting"
    assert page.texts(".facts")[0].startswith("model · 9 tokens")
    fonts = "return [...await document.fonts.ready].filter(font => font.status == 'loaded')"
    assert "KaTeX_Math" in page.run(fonts + ".map(font => font.family)")
    page.show_as("desktop", 1200, 800)
    assert not page.find(".reasoning").is_displayed()
    page.click("summary")
    page.expect(".reasoning", "They want sorting, so compare the two ways.")
    page.show_as("phone", 390, 844, "dark")
    page.show_as("desktop-dark", 1200, 800, "dark")

    page.click("[aria-label='Copy the code']")
    assert page.clipboard() == page.texts("pre")[0]
    page.click(".assistant .tools .copy")
    assert page.clipboard() == "".join(LESSON[3:])
    page.say("And then?")
    assert "3 messages" in server.log.read_text()
    page.click("#new-chat")
    page.expect(".message")
    assert page.faults() == []


def test_plain_http_beyond_localhost_stores_and_copies(page, serve):
    server = serve(["Hello"], "-allow-host", LAN_NAME)
    page.open(server, address=f"http://{LAN_NAME}:{server.port}")
    assert not page.run("return isSecureContext")
    page.say("hi")
    page.driver.refresh()
    page.click(".assistant .copy")
    assert page.clipboard() == "Hello"


def test_text_never_becomes_markup(page, serve):
    links = "[a](javascript:alert(1)) ![b](https://other.test/b.png)"
    page.open(serve([f"<think>{MARKUP}", "</think>", f"**{MARKUP}**\n\n", links]))
    page.say(MARKUP)
    page.click("summary")
    page.expect(".bubble, .reasoning, strong", MARKUP, MARKUP, MARKUP)
    assert page.texts("body :is(img, script), main a:not([href^='https:'])") == []
    assert page.driver.title == f"{MARKUP[:60]}… · tensai"
    # The policy is a second guard: not even the page's own scripts may write HTML.
    write = "try { document.body.innerHTML = '<b>' } catch (error) { return error.name }"
    assert page.run(write) == "TypeError"
    assert "TrustedHTML" in page.faults()[0]


def test_stop_keeps_what_has_streamed(page, serve):
    server = serve(["tick "], "-ctx", 10**6, "-n", 10**6, repeats=True)
    page.open(server)
    page.ask("Go")
    wait_for(lambda: re.search(r"\d+ tokens · [\d.]+ tokens/s$", page.texts(".facts")[0]))
    page.click("#stop")
    server.wait_for_metric("replies_cancelled_total", 1)
    wait_for(lambda: page.texts(".facts")[0].endswith("stopped"))
    assert page.texts(".answer")[0].startswith("tick")


def test_the_key_the_settings_and_a_refusal(page, serve):
    server = serve(["Hello"], "-api-key", "secret", "-v")
    page.open(server)
    wait_for(page.find("#key").is_displayed)
    for name, value in ("key", "secret"), ("system", "Be a pirate."), ("temperature", "0.01"):
        page.find("#" + name).send_keys(value)
    page.show_as("settings", 390, 844)
    page.show_as("settings-desktop", 1200, 800)
    page.click("#close-settings")
    page.expect("#model option:checked", "model")
    page.driver.refresh()
    page.say("hi")
    assert page.texts(".answer") == ["Hello"]
    assert "system\nBe a pirate." in server.log.read_text()
    assert page.requests[0]["temperature"] == 0.01

    page.run("document.getElementById('prompt').value = 'Q'.repeat(3000)")
    page.say("!")
    assert "maximum context length" in page.texts("#problem")[0]
    assert len(page.value("#prompt")) == 3001
    page.driver.refresh()
    page.expect(".bubble, .answer", "hi", "Hello")
    assert len(page.value("#prompt")) == 3001


def test_a_first_message_that_is_stopped_leaves_no_chat(page, hello):
    page.open(hello, ONE_MODEL)
    page.ask("too soon")
    page.find("#prompt").send_keys("next", Keys.ESCAPE)
    page.expect("#chats", "No chats yet.")
    assert (page.value("#prompt"), page.texts(".message")) == ("too soon\nnext", [])
    assert "#" not in page.driver.current_url


def test_a_fault_in_mid_reply_is_shown_below_what_came(page, hello):
    page.open(hello, ONE_MODEL)
    page.ask("hi")
    page.emit(content="Half")
    page.run("emit(arguments[0])", json.dumps({"error": {"message": "the device was lost"}}))
    page.expect(".answer, .error", "Half", "the device was lost")


def test_the_picker_follows_what_each_model_can_do(page, hello):
    def model(name, loaded, *capabilities, kind="generation"):
        return {"id": name, "kind": kind, "loaded": loaded, "capabilities": capabilities}

    models = [
        model("plain", True, "completion"),
        model("vectors", True, "embedding", kind="embedding"),
        model("org/wise", False, "completion", "thinking"),
    ]
    page.open(hello, models)
    assert page.texts("[label=Loaded] option, [label^=Loads] option") == ["plain", "org/wise"]
    assert not page.find("#think").is_displayed()
    page.choose_files("#files", VISION / "wide.png")
    page.find("#prompt").send_keys("What is it?", Keys.ENTER)
    page.expect("#problem", "plain cannot see pictures. Pick another model, or remove them.")
    page.click("#attached .close")

    Select(page.find("#model")).select_by_value("org/wise")
    page.click("#think")
    page.ask()
    assert page.texts(".progress")[0].startswith("Loading org/wise…")
    page.show_as("loading", 1200, 800)
    page.emit(role="assistant")
    wait_for(lambda: page.texts(".progress")[0].startswith("Reading the prompt…"))
    page.emit(reasoning_content="Hmm.")
    page.expect(".progress, summary", "Thinking…", "")
    page.finish("A cat.")
    assert page.texts("#announcer") == ["A cat."]
    wise_chat = page.driver.current_url

    page.click("#new-chat")
    page.expect(".message")
    Select(page.find("#model")).select_by_value("plain")
    page.ask("hi")
    page.finish("Hello")
    sent = [(each["model"], each.get("chat_template_kwargs")) for each in page.requests]
    assert sent == [("org/wise", {"enable_thinking": True}), ("plain", None)]
    page.driver.get(wise_chat)
    wait_for(lambda: page.value("#model") == "org/wise")


def test_the_thinking_switch_reaches_the_template(page, serve):
    server = serve(["<think>", "Hmm.", "</think>", "Hello"], *TEMPLATE, "-v")
    page.open(server)
    page.say("hi")
    assert "chat_template_kwargs" not in page.requests[0]
    for state, thinks in ("on", True), ("off", False):
        page.click("#think")
        page.driver.refresh()
        page.expect("#think", f"Think: {state}")
        page.say("hi")
        assert ("Do not think." not in last_prompt(server)) == thinks


def test_a_picture_gets_the_reply_of_transformers(page, serve):
    page.open(serve(VISION, "-f32", "-temp", 0, "-n", 8))
    page.choose_files("#files", VISION / "wide.png")
    page.find("#attached img")
    page.say("What is it?")
    expected = json.loads((VISION / "answers.json").read_text())["wide"]["reply"]
    assert page.texts("#announcer") == [expected.strip()]
    page.driver.refresh()
    width = Image.open(VISION / "wide.png").width
    wait_for(lambda: page.find(".user img").get_property("naturalWidth") == width)


def test_large_and_other_pictures_become_jpegs(page, hello, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # held on its side
    Image.new("RGB", (4000, 3000), "red").save(tmp_path / "photo.jpg", exif=exif)
    Image.new("P", (30, 20)).save(tmp_path / "clear.gif", transparency=0)
    page.open(hello, ONE_MODEL)
    page.choose_files("#files", tmp_path / "photo.jpg", tmp_path / "clear.gif")
    page.ask()
    *parts, _ = page.requests[0]["messages"][0]["content"]
    files = [base64.b64decode(part["image_url"]["url"].split(",")[1]) for part in parts]
    photo, clear = (Image.open(io.BytesIO(file)) for file in files)
    assert (photo.format, photo.size) == ("JPEG", (1536, 2048))
    assert (clear.format, clear.getpixel((5, 5))) == ("JPEG", (255, 255, 255))


def test_text_files_are_read_however_they_were_saved(page, hello, tmp_path):
    text = "café\n```\n\tcode\n```\n"
    windows = "\ufeff" + text.replace("\n", "\r\n")
    good = {"a.txt": text.encode()}
    good |= {f"{name}.md": windows.encode(name) for name in ("utf-8", "utf-16-le", "utf-16-be")}
    bad = {
        "latin.txt": (text.encode("cp1252"), "UTF-8"),
        "program": (b"\x7fELF\0\0", "neither"),
        "paper.pdf": (b"%PDF-1.4\n", "a PDF"),
        "long.log": (b"a" * (2**20 + 1), "1 MiB"),
        "cut.png": ((VISION / "wide.png").read_bytes()[:30], "damaged"),
    }
    files = good | {name: data for name, (data, _) in bad.items()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    page.open(hello)
    page.choose_files("#files", *(tmp_path / name for name in files))
    page.expect("#attached .file", *good)
    refusals = page.texts("#problem")[0].split("\n")
    for refusal, (name, (_, reason)) in zip(refusals, bad.items(), strict=True):
        assert refusal.startswith(f"{name}: ")
        assert reason in refusal
    page.show_as("attached", 390, 844)
    page.say("Compare them.")
    quoted = "".join(f"File: {name}\n````\n{text}````\n\n" for name in good)
    assert page.requests[0]["messages"] == [{"role": "user", "content": quoted + "Compare them."}]
    assert page.texts(".answer") == ["Hello"]


@pytest.mark.parametrize(
    "event",
    [
        "new ClipboardEvent('paste', {clipboardData: data})",
        "new DragEvent('drop', {dataTransfer: data, bubbles: true})",
    ],
)
def test_a_file_may_be_pasted_or_dropped(page, hello, event):
    page.open(hello)
    page.run(f"""const data = new DataTransfer();
        data.items.add(new File(["text"], "note.txt"));
        document.getElementById("prompt").dispatchEvent({event});""")
    page.expect("#attached .file", "note.txt")


def test_a_growing_reply_lets_the_reader_scroll_and_select(page, hello):
    gap = "const {scrollHeight: a, scrollTop: b, clientHeight: c} = scroller; return a - b - c"
    page.open(hello, ONE_MODEL)
    page.ask("Count")
    page.emit(content="".join(f"Line {number}.\n\n" for number in range(100)) + "The last")
    page.expect(".answer > :last-child", "The last")
    wait_for(lambda: page.run(gap) < 4)
    page.run("scroller.scrollTop = 100")
    page.run("getSelection().selectAllChildren(arguments[0])", page.find(".answer p"))
    page.emit(content=" one.\n\nMore.")
    page.expect(".answer > :last-child", "More.")
    assert page.run("return [scroller.scrollTop, `${getSelection()}`]") == [100, "The last one."]
    page.click("#to-end")
    page.finish("\n\nAnd more.")
    wait_for(lambda: page.run(gap) < 4)


def test_every_control_has_a_name_and_the_drawer_takes_the_focus(page, hello):
    page.open(hello)
    page.say("hi")
    nodes = page.driver.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
    roles = {"button", "textbox", "searchbox", "combobox", "link", "article"}
    names = [node["name"]["value"] for node in nodes if node["role"]["value"] in roles]
    assert {"Message", "Model", "Regenerate", "Edit", "Delete hi", "Reply"} <= set(names)
    assert all(names)

    page.resize(390, 844)
    page.find("#show-sidebar").send_keys(Keys.ENTER)
    page.show_as("drawer", 390, 844, "dark")
    assert page.find("main").get_property("inert")
    page.driver.switch_to.active_element.send_keys(Keys.ESCAPE)
    assert page.driver.switch_to.active_element == page.find("#show-sidebar")
