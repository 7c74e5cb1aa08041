"""Fixtures of the second suite. What is missing is a failure, never a skip."""

import shutil
from pathlib import Path

import pytest

from guided import serving
from reference.binary import CHECKOUT, Usdtune, data_folder
from reference.browser import Watch, chromium


@pytest.fixture(scope="session")
def usdtune() -> Usdtune:
    """The real binary: `usdtune("lint", stage, status=1).stdout`, `usdtune.json("inspect", …)`."""
    return Usdtune.find()


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder that holds `robots`, `recordings`, `formats` and `reference`."""
    return data_folder()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def watch(browser):
    """Fails the test on a console error, an exception, a dialog or a request to the outside."""
    watch = Watch(browser)
    yield watch
    watch.context.close()
    assert watch.problems == []


@pytest.fixture
def page(watch):
    """A watched page of Chromium, as wide as a laptop."""
    return watch.page


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(CHECKOUT / "usd-fixtures/demo", tmp_path / "root")


@pytest.fixture
def guide(page, usdtune, root):
    with serving(usdtune, "--root", root) as address:
        page.goto(address)
        yield page
        page.goto("about:blank")
