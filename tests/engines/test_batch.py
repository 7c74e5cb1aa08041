"""A batch of the size that a library of assets has."""

import json
import os
import shutil
import signal
import subprocess
from xml.etree import ElementTree

from reference.binary import CHECKOUT
from reference.motion import from_rest, multisine, sample_times
from reference.tuning import fingerprint

RUNS, SHARDS = 100, 4


def library(usdtune, folder):
    """Each asset has another mass, so that no two runs have the same result."""
    fixture, time = CHECKOUT / "usd-fixtures/layered", sample_times(1.5, 100)
    for seed, name in enumerate(("train.csv", "holdout.csv")):
        command = 0.5 * multisine(time, 1, (1.0, 2.3), seed)
        commands = from_rest(["pivot"], time, command[0], command).write(folder / name)
        usdtune.simulate(fixture / "real.usda", commands).write(commands)
    for index in range(RUNS):
        asset = shutil.copytree(fixture / "hinge", folder / f"assets/{index:03}")
        physics = asset / "physics.usda"
        physics.write_text(physics.read_text().replace("mass = 1", f"mass = {1 + index / 1000}"))
        options = ("--telemetry", folder / "train.csv", "--holdout", folder / "holdout.csv")
        usdtune("init", "--stage", asset / "robot.usda", *options, "--out", asset / "fit.json")


def test_100_runs_in_4_shards_merge_to_the_summary_of_one_process(usdtune, tmp_path):
    library(usdtune, tmp_path)
    assets, whole, merged = (tmp_path / name for name in ("assets", "whole", "merged"))

    # The one process is interrupted on its way, and resumes.
    process = subprocess.Popen([usdtune.path, "batch", assets, "--out", whole])
    while not (whole / "010--fit/report.json").exists():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert process.wait() == 2
    assert not (whole / "summary.json").exists()
    assert all((run / "report.json").exists() for run in whole.iterdir() if run.is_dir())
    assert "were skipped" in usdtune("batch", assets, "--out", whole).stderr

    array = {"SLURM_ARRAY_TASK_MIN": "1", "SLURM_ARRAY_TASK_COUNT": str(SHARDS)}
    shards = [
        subprocess.Popen(
            [usdtune.path, "batch", assets, "--out", merged, "--shard", "auto"],
            env=os.environ | array | {"SLURM_ARRAY_TASK_ID": str(task + 1)},
            stdout=subprocess.DEVNULL,
        )
        for task in range(SHARDS)
    ]
    assert [shard.wait() for shard in shards] == [0] * SHARDS
    usdtune("batch", "--merge", "--out", merged)
    for name in ("summary.json", "junit.xml"):
        assert (merged / name).read_bytes() == (whole / name).read_bytes()
    runs = json.loads((merged / "summary.json").read_text())["runs"]
    assert len({run["untuned"] for run in runs}) == RUNS
    assert len(list(ElementTree.parse(merged / "junit.xml").iter("testcase"))) == RUNS

    files = fingerprint(whole)
    assert f"{RUNS} of {RUNS} runs are unchanged" in usdtune("batch", assets, "--out", whole).stderr
    assert fingerprint(whole) == files

    usdtune("apply", merged)
    summary = usdtune.json("batch", assets, "--out", tmp_path / "later")
    assert summary["counts"] == {"already_tuned": RUNS}
