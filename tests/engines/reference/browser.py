"""Real Chromium, with a watch on everything that a page must not do."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import Browser, ConsoleMessage, Dialog, Route, sync_playwright

LAPTOP = (1366, 768)


@contextmanager
def chromium() -> Iterator[Browser]:
    """USDTUNE_CHROMIUM, or else `chromium` on the PATH."""
    path = shutil.which(os.environ.get("USDTUNE_CHROMIUM", "chromium"))
    if path is None:
        raise FileNotFoundError("no chromium: install it, or set USDTUNE_CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


def is_local(url: str) -> bool:
    parts = urlsplit(url)
    if parts.scheme in ("file", "data", "blob"):
        return not parts.hostname
    return parts.hostname in ("127.0.0.1", "::1", "localhost")


class Watch:
    """A page whose errors, dialogs and outside requests are collected. No such request is sent."""

    def __init__(self, browser: Browser) -> None:
        self.problems: list[str] = []
        self.accepts_dialogs = False
        self.context = browser.new_context(viewport={"width": LAPTOP[0], "height": LAPTOP[1]})
        self.context.route(lambda url: not is_local(url), self._refuse)
        self.context.on("console", self._hear)
        self.context.on("dialog", self._answer)
        self.context.on("weberror", lambda web: self.problems.append(f"exception: {web.error}"))
        self.page = self.context.new_page()

    def _refuse(self, route: Route) -> None:
        self.problems.append(f"outside request: {route.request.url}")
        route.abort()

    def _hear(self, message: ConsoleMessage) -> None:
        if message.type == "error":
            self.problems.append(f"console error: {message.text}")

    def _answer(self, dialog: Dialog) -> None:
        if not self.accepts_dialogs:
            self.problems.append(f"dialog: {dialog.message}")
        dialog.accept()
