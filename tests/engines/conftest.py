"""Fixtures of the second suite. What is missing is a failure, never a skip."""

from pathlib import Path

import pytest

from reference.binary import Usdtune, data_folder


@pytest.fixture(scope="session")
def usdtune() -> Usdtune:
    """The real binary: `usdtune("lint", stage, status=1).stdout`, `usdtune.json("inspect", …)`."""
    return Usdtune.find()


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder that holds `robots`, `recordings`, `formats` and `reference`."""
    return data_folder()
