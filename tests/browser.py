"""A real server and a real browser, for the journeys and the app's benchmark."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[1]
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=60_000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """`streamlit run app.py` on a workspace of its own, or another `command` that takes a port."""

    def __init__(self, home, command=None):
        self.home, self.port = Path(home), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        streamlit = [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py")]
        self.command = command or [*streamlit, "--server.headless=true", "--server.port"]

    def __enter__(self):
        self.home.mkdir(parents=True, exist_ok=True)
        environment = os.environ | {"DDL_EXPLORE_HOME": str(self.home / "workspace")}
        with (self.home / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*self.command, str(self.port)],
                cwd=self.home,
                env=environment,
                stdout=log,
                stderr=log,
            )
        for _ in range(600):
            if is_listening(self.port):
                return self
            assert self.process.poll() is None, (self.home / "server.log").read_text()
            time.sleep(0.1)
        raise TimeoutError("The server did not start.")

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)

    def kill_and_restart(self):
        self.process.kill()
        self.process.wait(30)
        self.__enter__()


@contextmanager
def chromium():
    """The browser on PATH or else Playwright's own, with WebGL off."""
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=[*QUIET, "--disable-gpu", "--disable-3d-apis"]
        )
        yield browser
        browser.close()


class App:
    """One tab, used as a person would use it."""

    def __init__(self, browser, server, **options):
        self.server, self.requests = server, []
        self.context = browser.new_context(viewport={"width": 1366, "height": 768}, **options)
        self.context.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.page = self.context.new_page()
        self.page.set_default_timeout(60_000)

    def outside_requests(self):
        return [
            url for url in self.requests if not url.startswith((self.server.url, "data:", "blob:"))
        ]

    def open(self, path=""):
        self.page.goto(f"{self.server.url}/{path}")
        self.settle()

    def settle(self):
        self.page.wait_for_timeout(250)
        self.page.wait_for_selector('[data-testid="stApp"][data-test-script-state="notRunning"]')

    def go(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title, exact=True).click()
        self.settle()

    def click(self, name):
        self.page.get_by_test_id("stMain").get_by_role("button", name=name, exact=True).click()
        self.settle()

    def tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()
        self.settle()

    def expand(self, words):
        self.page.get_by_text(words, exact=True).click()
        # A list that opens while the section still slides is closed again.
        self.page.wait_for_timeout(800)

    def tick(self, words):
        self.page.get_by_test_id("stMain").locator("label").filter(has_text=words).first.click()
        self.settle()

    def fill(self, label, value):
        box = self.page.locator(f'input[aria-label^="{label}"]')
        box.fill(str(value))
        box.press("Enter")
        self.settle()

    def pick(self, label, *options):
        for option in options:
            box = self.page.get_by_role("combobox", name=label)
            box.click()
            box.fill(option)
            self.page.get_by_role("option").filter(has_text=option).first.click()
            self.settle()
            # On a closed box, Escape would clear the choice.
            if self.page.get_by_role("listbox").count():
                self.page.keyboard.press("Escape")
        self.page.evaluate("document.activeElement.blur()")

    def upload(self, *paths):
        self.page.locator("input[type=file]").first.set_input_files(paths)
        self.page.wait_for_timeout(500)
        self.settle()

    def sees(self, words, seconds=60):
        expect(self.page.get_by_text(words).filter(visible=True).first).to_be_visible(
            timeout=seconds * 1000
        )

    def download(self, name):
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=name, exact=True).click()
        return Path(started.value.path())

    def ready(self):
        """Wait until the bench takes verdicts, and give its token."""
        self.page.wait_for_function(
            "() => { const d = document.querySelector('.bench')?.dataset;"
            " return d && 'ready' in d && d.drawn === d.token }",
            timeout=120_000,
        )
        return self.page.locator(".bench").get_attribute("data-token")

    @contextmanager
    def new_screen(self):
        token = self.ready()
        yield
        self.page.wait_for_selector(f'.bench:not([data-token="{token}"])')
        self.ready()

    def press(self, key):
        with self.new_screen():
            self.page.keyboard.press(key)

    def part(self, name):
        return self.page.locator(f".bench [data-part={name}]").inner_text()

    def map_view(self):
        return self.page.locator("[data-figure=map]").evaluate(
            "plot => [...plot.layout.xaxis.range, ...plot.layout.yaxis.range]"
        )

    def on_map(self, x, y):
        """The pixel at which a point of the map is drawn."""
        left, right, bottom, top = self.map_view()
        box = self.page.locator("[data-figure=map] .nsewdrag").bounding_box()
        across, down = (x - left) / (right - left), (top - y) / (top - bottom)
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def drag(self, corners):
        """Drag through points of the map, and leave the button down."""
        pixels = [self.on_map(*corner) for corner in corners]
        self.page.mouse.move(*pixels[0])
        self.page.mouse.down()
        for pixel in pixels[1:]:
            self.page.mouse.move(*pixel)
