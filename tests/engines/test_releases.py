"""The files that earlier releases stored in the test data, and the flags that they offered."""

import re
import tarfile

import pytest


@pytest.fixture
def releases(data, tmp_path):
    """The unpacked folder of each release."""
    archives = sorted((data / "releases").glob("*.tar.gz"))
    assert archives
    for archive in archives:
        with tarfile.open(archive) as files:
            files.extractall(tmp_path / archive.name, filter="data")
    return [tmp_path / archive.name for archive in archives]


def test_a_pending_run_applies_and_rolls_back(usdtune, releases):
    for release in releases:
        stage, run = release / "pending/arm.usda", release / "pending/run"
        untuned = stage.read_bytes()
        assert usdtune.json("verify", run)["state"] == "pending"
        usdtune("check", "--run-spec", release / "pending/fit.json")
        usdtune("apply", run)
        assert usdtune.json("verify", run)["state"] == "applied"
        usdtune("rollback", stage)
        assert stage.read_bytes() == untuned


def test_an_applied_asset_rolls_back(usdtune, releases):
    for release in releases:
        folder = release / "applied"
        assert usdtune.json("verify", folder / "run")["state"] == "applied"
        usdtune("rollback", folder / "arm.usda")
        assert (folder / "arm.usda").read_bytes() == (folder / "arm.before").read_bytes()


def test_a_shard_merges_and_applies(usdtune, releases):
    for release in releases:
        summary = usdtune.json("batch", "--merge", "--out", release / "shard")
        assert summary["counts"]["accepted"] == 1
        usdtune("apply", release / "shard")
        assert usdtune.json("verify", release / "shard/fit")["state"] == "applied"


def test_every_flag_is_still_offered(usdtune, data):
    lists = (data / "releases").glob("*.surface.txt")
    text = "\n".join(path.read_text() for path in lists)
    promised = set(re.findall(r"^(\w+) (--[\w-]+)$", text, re.MULTILINE))
    assert promised
    offered = {
        (command, flag)
        for command in {command for command, _ in promised}
        for flag in re.findall(r"--[\w-]+", usdtune(command, "--help").stdout)
    }
    assert promised - offered == set()
