"""Drives the chat page in headless Chromium. TENSAI_SCREENSHOTS names a folder for pictures.

Suites import this before they name it as a plugin, so: PYTEST_DONT_REWRITE
"""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from server import Server, wait_for

# Records each chat request. Given a list of models it stands in for the API, so that a test
# decides when each event of a reply comes.
WATCH_FETCH = """
const models = MODELS, send = fetch;
window.requests = [];
window.fetch = async (path, options) => {
  if (options.body) requests.push(JSON.parse(options.body));
  if (!models) return send(path, options);
  if (!options.body) return Response.json({data: models});
  return new Response(new ReadableStream({start(stream) {
    window.emit = (data) => stream.enqueue(new TextEncoder().encode(`data: ${data}\\n\\n`));
    options.signal.onabort = () => stream.error(options.signal.reason);
  }}));
};
"""
LAN_NAME = "lan.test"  # leads to loopback, but the browser does not count it as secure
ONE_MODEL = [{"id": "only", "kind": "generation"}]


class Page:
    def __init__(self, driver: Any, downloads: Path) -> None:
        self.driver = driver
        self.downloads = downloads

    def open(self, server: Server, models: list[Any] | None = None, address: str = "") -> str:
        """Opens the page in a new tab, and gives the tab's handle."""
        self.driver.switch_to.new_window("tab")
        source = "{" + WATCH_FETCH.replace("MODELS", json.dumps(models)) + "}"
        self.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": source})
        behaviour = {"behavior": "allow", "downloadPath": str(self.downloads)}
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
        self.resize(1200, 800)
        self.driver.get(address or server.url)
        wait_for(lambda: self.texts("#model option") or self.texts("#problem") != [""])
        return str(self.driver.current_window_handle)

    def switch_to(self, tab: str) -> None:
        self.driver.switch_to.window(tab)

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def find(self, selector: str) -> Any:
        """The last match, once there is one."""
        return wait_for(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[-1]

    def click(self, selector: str) -> None:
        # Some buttons show only while they have the focus or the mouse.
        self.run("arguments[0].focus()", self.find(selector))
        self.find(selector).click()

    def texts(self, selector: str) -> list[str]:
        script = (
            "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent.trim())"
        )
        return list(self.run(script, selector))

    def expect(self, selector: str, *texts: str) -> None:
        try:
            wait_for(lambda: self.texts(selector) == list(texts))
        except AssertionError:
            raise AssertionError(f"{selector} has {self.texts(selector)}, not {texts}") from None

    def value(self, selector: str) -> str:
        return str(self.find(selector).get_property("value"))

    @property
    def requests(self) -> list[Any]:
        return list(self.run("return requests"))

    def ask(self, *keys: str, field: str = "#prompt") -> None:
        """Types, presses Enter and waits until the request has gone out."""
        count = len(self.requests)
        self.find(field).send_keys(*keys, Keys.ENTER)
        wait_for(lambda: len(self.requests) > count)

    def wait_for_end(self) -> None:
        wait_for(self.find("#send").is_displayed)

    def say(self, text: str) -> None:
        self.ask(text)
        self.wait_for_end()

    def emit(self, **delta: str) -> None:
        self.run("emit(arguments[0])", json.dumps({"choices": [{"delta": delta}]}))

    def finish(self, content: str = "") -> None:
        self.emit(content=content)
        self.run("emit('[DONE]')")
        self.wait_for_end()

    def choose_files(self, selector: str, *paths: Path) -> None:
        self.find(selector).send_keys("\n".join(map(str, paths)))

    def download(self, button: str, name: str) -> Path:
        self.click(button)
        path = self.downloads / name
        wait_for(lambda: path.exists() and path.stat().st_size)
        return path

    def clipboard(self) -> str:
        """By pasting into the empty composer."""
        self.find("#prompt").send_keys(Keys.CONTROL, "v")
        text = self.value("#prompt")
        self.find("#prompt").clear()
        return text

    def faults(self) -> list[str]:
        """Exceptions, failed loads and breaches of the page's policy since the last call."""
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.run("return new Promise(requestAnimationFrame)")

    def show_as(self, name: str, width: int, height: int, scheme: str = "light") -> None:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.resize(width, height)
        if folder := os.environ.get("TENSAI_SCREENSHOTS"):
            self.driver.save_screenshot(f"{folder}/{name}.png")
        for selector in "html", "#scroller":
            assert self.find(selector).get_property("scrollWidth") <= width


@pytest.fixture(scope="module")
def browser() -> Iterator[Any]:
    options: Any = webdriver.ChromeOptions()
    # Containers offer neither a sandbox nor much shared memory.
    flags = "headless no-sandbox disable-dev-shm-usage disable-gpu no-proxy-server"
    offline = f"host-resolver-rules=MAP {LAN_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    mouse = "blink-settings=primaryHoverType=2,primaryPointerType=4"
    for flag in *flags.split(), offline, mouse:
        options.add_argument("--" + flag)
    service = Service(shutil.which("chromedriver") or "chromedriver")
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


@pytest.fixture
def page(browser: Any, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Page]:
    """Leaves no tab and no stored chat behind, and fails if a script threw."""
    home = browser.current_window_handle
    driven = Page(browser, tmp_path_factory.mktemp("downloads"))
    yield driven
    faults = driven.faults()
    for tab in set(browser.window_handles) - {home}:
        driven.switch_to(tab)
        stored = {"origin": driven.run("return origin"), "storageTypes": "all"}
        browser.get("about:blank")
        browser.execute_cdp_cmd("Storage.clearDataForOrigin", stored)
        browser.close()
    driven.switch_to(home)
    driven.faults()
    assert [fault for fault in faults if "/v1/" not in fault.split()[0]] == []
