"""Steps on the guided page that its tests share."""

import fcntl
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Locator, Page, expect

from reference.binary import Usdtune

expect.set_options(timeout=60_000)


@contextmanager
def serving(usdtune: Usdtune, *options: str | Path, port: int = 0) -> Iterator[str]:
    command = [usdtune.path, "serve", "--port", str(port), "--quiet", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def button(page: Page | Locator, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True)


def stage(page: Page, title: str) -> Locator:
    return page.get_by_role("navigation").get_by_role("button", name=re.compile(f"^{title}"))


def enter(page: Page, label: str, text: str) -> None:
    field = page.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")


def drag(page: Page, start: float, end: float) -> None:
    """Between two shares of the plot's width."""
    plot = page.locator(".u-over")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    assert box
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + start * box["width"], middle)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], middle, steps=4)
    page.mouse.up()


def load(page: Page, recording: str = "train.csv") -> None:
    enter(page, "USD stage", "arm.usda")
    expect(stage(page, "Robot")).to_contain_text("arm.usda, newton")
    stage(page, "Data").click()
    enter(page, "Path of a recording", recording)


def check(page: Page) -> None:
    stage(page, "Check").click()
    button(page, "Run check").click()
    expect(page.get_by_role("main")).to_contain_text("Ready to solve")


def solve(page: Page) -> None:
    check(page)
    stage(page, "Solve").click()
    button(page, "Solve").click()
    expect(stage(page, "Solve")).to_contain_text("Done")


@contextmanager
def holding_fits(root: Path) -> Iterator[None]:
    """A fit waits for an apply that does not end, so it is sure to be under way."""
    (root / ".usdtune/pending").mkdir(parents=True, exist_ok=True)
    with (root / ".usdtune/lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
