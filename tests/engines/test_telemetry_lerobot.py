"""Episodes, units and rates of LeRobot datasets."""

import json
from dataclasses import replace

import numpy as np
import pytest

from reference.datasets import write_dataset
from reference.recording import Recording

TIME = np.arange(60) / 30
NOTHING = np.full((60, 2), np.nan)
# The elbow from -100 to 100, the gripper from 0 to 100.
SHARES = np.column_stack([np.linspace(-100, 100, 60), np.linspace(0, 100, 60)])
EPISODE = Recording(("elbow_flex", "gripper"), TIME, SHARES, NOTHING, NOTHING, SHARES)


@pytest.fixture
def convert(usdtune, tmp_path):
    def run(root, *options, status=0, **mapping):
        (tmp_path / "map.json").write_text(json.dumps(mapping))
        done = usdtune("convert", root, "--mapping", tmp_path / "map.json", *options, status=status)
        return (Recording.parse(done.stdout), done.stderr) if status == 0 else done.stderr

    return run


@pytest.fixture
def so101(tmp_path):
    return write_dataset(tmp_path / "set", [EPISODE], "v3.0", "so101_follower", "float32")


@pytest.mark.parametrize("version", ["v2.0", "v2.1", "v3.0"])
def test_episodes_go_by_their_rows_own_index(convert, tmp_path, version):
    episodes = [replace(EPISODE, position=SHARES / 100 + n, command=SHARES / 100) for n in range(2)]
    root = write_dataset(tmp_path / "set", episodes, version)
    first, second = sorted(root.glob("data/*/*"))
    first.rename(second.with_name(second.name.replace("1.", "7.")))
    for number, episode in enumerate(episodes):
        read, notes = convert(root, "--episode", number)
        np.testing.assert_array_equal(read.position, episode.position)
        np.testing.assert_array_equal(read.time, TIME)
        assert "synthetic-time" in notes
    assert len(convert(root)[0].time) == 120
    assert convert(root, episodes=[1])[0].position[0, 1] == 1
    assert "choose among 0, 1" in convert(root, "--episode", 2, status=2)


def test_a_true_rate_replaces_the_declared_one(convert, so101):
    np.testing.assert_array_equal(convert(so101, unit="rad", rate_hz=60)[0].time, TIME / 2)


def test_values_that_cannot_be_radians_are_refused(convert, tmp_path, so101):
    assert "gripper: {unit: percent" in convert(so101, status=2)
    assert "from 0 to 100" in convert(so101, status=2, unit="deg")
    assert "calibration" in convert(so101, status=2, unit="normalized")
    assert "unit: deg" in convert(write_dataset(tmp_path / "other", [EPISODE]), status=2)


def test_the_assets_limits_show_that_small_values_are_no_radians(convert, tmp_path, data):
    root = write_dataset(tmp_path / "set", [replace(EPISODE, position=SHARES / 12)])
    stage = data / "recordings/so101/robot/so101.usda"
    convert(root)
    assert "the asset's limits" in convert(root, "--stage", stage, status=2)


def test_a_mapping_gives_degrees_and_a_grippers_travel(convert, so101):
    gripper = {"unit": "percent", "range": [-0.2, 1.8]}
    read, _ = convert(so101, unit="deg", joints={"gripper": gripper})
    expected = [[np.radians(-100), -0.2], [np.radians(100), 1.8]]
    np.testing.assert_allclose(read.command[[0, -1]], expected)


def test_a_calibration_file_gives_the_travel(convert, so101, tmp_path):
    servo = {"id": 3, "drive_mode": 0, "homing_offset": -50}
    servos = {
        "elbow_flex": {**servo, "range_min": 1000, "range_max": 3000},
        "gripper": {**servo, "range_min": 2000, "range_max": 3300},
    }
    (tmp_path / "arm.json").write_text(json.dumps(servos))
    read, _ = convert(so101, unit="normalized", calibration="arm.json")
    steps = np.array([[-1000, 0], [1000, 1300]])
    np.testing.assert_allclose(read.position[[0, -1]], np.radians(steps * 360 / 4095))
