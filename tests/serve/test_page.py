"""The chat page in headless Chromium. TENSAI_SCREENSHOTS names a folder for pictures of it."""

import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from server import wait_for

MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=1</script>'
LESSON = [
    "<think>",
    "They want *sorting*, so compare the two ways.",
    "</think>",
    "## Sorting a list\nUse **`sorted`** for a *new* list, ",
    "and keep my_long_name as it is:\n\n```python\nnames = sorted(people, key=lambda person: ",
    "person.age < 18, reverse=True)  # <b>stable</b>\n```\n",
    "1. It is stable.\n   - Ties keep their order.\n2. It takes any iterable.\n\n",
    "| call | in place |\n|---|---|\n| `sorted(x)` | no |\n| `x.sort()` | yes |\n\n",
    "> See [the guide](https://docs.test/sorting).",
]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    # Containers offer neither a sandbox nor much shared memory. No name resolves, as if offline.
    flags = "headless no-sandbox disable-dev-shm-usage disable-gpu no-proxy-server"
    for flag in *flags.split(), "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1":
        options.add_argument("--" + flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
    return browser.execute_script(script, selector)


def say(browser, text):
    find(browser, "#prompt").send_keys(text, Keys.ENTER)
    wait_for(find(browser, "#send").is_displayed)


def show_as(browser, name, width, height, scheme="light"):
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    if folder := os.environ.get("TENSAI_SCREENSHOTS"):
        browser.save_screenshot(f"{folder}/{name}.png")
    for selector in "html", "main":
        assert find(browser, selector).get_property("scrollWidth") <= width


def test_a_reply_with_reasoning_and_markdown(browser, serve):
    server = serve(LESSON, "-v")
    browser.get(server.url)
    wait_for(lambda: texts(browser, "#model") == ["model"])
    show_as(browser, "empty", 1200, 800)
    say(browser, "How do I sort a list in Python?")
    assert texts(browser, ".reasoning") == [LESSON[1]]
    assert not find(browser, ".reasoning").is_displayed()
    assert texts(browser, ".answer h3, strong code, em") == ["Sorting a list", "sorted", "new"]
    assert texts(browser, "pre")[0].endswith("< 18, reverse=True)  # <b>stable</b>")
    assert texts(browser, "ol ul li") == ["Ties keep their order."]
    assert texts(browser, "td") == ["sorted(x)", "no", "x.sort()", "yes"]
    assert find(browser, "blockquote a").get_attribute("href") == "https://docs.test/sorting"
    assert texts(browser, ".speed")[0].startswith("9 tokens")
    show_as(browser, "desktop", 1200, 800)
    find(browser, "summary").click()
    assert find(browser, ".reasoning").is_displayed()
    show_as(browser, "phone", 390, 844, "dark")
    show_as(browser, "desktop-open", 1200, 800)

    say(browser, "And then?")
    assert "3 messages" in server.log.read_text()
    find(browser, "#clear").click()
    assert texts(browser, ".message") == []
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_text_never_becomes_markup(browser, serve):
    links = "[a](javascript:alert(1)) ![b](https://other.test/b.png)"
    browser.get(serve([f"<think>{MARKUP}", "</think>", f"**{MARKUP}**\n\n", links]).url)
    say(browser, MARKUP)
    assert texts(browser, ".user, .reasoning, strong") == [MARKUP] * 3
    assert texts(browser, "main :is(img, script, a:not([href^='https:']))") == []
    assert browser.title == "tensai"


def test_stop_keeps_what_has_streamed(browser, serve):
    server = serve(["tick "], "-ctx", 10**6, "-n", 10**6, repeats=True)
    browser.get(server.url)
    find(browser, "#prompt").send_keys("Go", Keys.ENTER)
    wait_for(lambda: re.fullmatch(r"\d+ tokens · [\d.]+ tokens/s", texts(browser, ".speed")[0]))
    find(browser, "#stop").click()
    wait_for(lambda: server.metric("replies_cancelled_total") == 1)
    wait_for(lambda: texts(browser, ".speed")[0].endswith("stopped"))
    assert texts(browser, ".answer")[0].startswith("tick")


def test_the_key_the_settings_and_a_refusal(browser, serve):
    server = serve(["Hello"], "-api-key", "secret", "-v")
    browser.get(server.url)
    wait_for(find(browser, "#key").is_displayed)
    for name, value in ("key", "secret"), ("system", "Be a pirate."), ("temperature", "0.01"):
        find(browser, "#" + name).send_keys(value)
    show_as(browser, "settings", 390, 844)
    show_as(browser, "settings-desktop", 1200, 800)
    find(browser, "#close-settings").click()
    browser.refresh()
    browser.execute_script("""const send = fetch;
        window.fetch = (path, options) => send(path, (window.sent = options));""")
    say(browser, "hi")
    assert texts(browser, ".answer") == ["Hello"]
    assert "system\nBe a pirate." in server.log.read_text()
    assert browser.execute_script("return JSON.parse(sent.body).temperature") == 0.01

    browser.execute_script("document.getElementById('prompt').value = 'Q'.repeat(3000)")
    say(browser, "!")
    assert "maximum context length" in texts(browser, "#problem")[0]
    assert len(find(browser, "#prompt").get_property("value")) == 3001
    assert len(texts(browser, ".message")) == 2
