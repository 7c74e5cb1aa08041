"""Public bags, datasets and logs, against what `rosbags` and `pyarrow` read of them."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from rosbags.highlevel import AnyReader

from reference.bags import STORE
from reference.recording import Recording

SO101_MAPPING = """\
file: state_motor.csv
command_file: control.csv
time_unit: us
position_columns: positions
velocity_columns: velocities
joint_names: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll, gripper]
joints:
  gripper: {scale: 2.33625, offset: -0.174533, velocity_scale: 1}
"""
ALL_TYPES = [f"ros2_synthetic_all_types/test_bag_{kind}" for kind in ("mcap", "sqlite3")]


def messages(bag):
    with AnyReader([bag], default_typestore=STORE) as reader:
        for connection, _, data in reader.messages():
            yield connection.topic, reader.deserialize(data, connection.msgtype)


@pytest.mark.parametrize("bag", ["ros2_mcap_jointstate/bag", *ALL_TYPES])
def test_joint_states_need_no_mapping(usdtune, data, bag):
    bag = data / "formats" / bag
    states = [m for _, m in messages(bag) if m.__msgtype__ == "sensor_msgs/msg/JointState"]
    read = Recording.parse(usdtune("convert", bag).stdout)
    # One of the bags has an IMU too, which has no position.
    read = read.select(np.array(read.joints)[~np.isnan(read.position[0])].tolist())
    stamps = np.array([m.header.stamp.sec * 10**9 + m.header.stamp.nanosec for m in states])
    assert list(read.joints) == states[0].name
    np.testing.assert_array_equal(read.time, (stamps - stamps[0]) / 1e9)
    for signal in ("position", "velocity", "effort"):
        expected = np.array([getattr(state, signal) for state in states])
        live = expected.any(axis=0)
        np.testing.assert_array_equal(getattr(read, signal)[:, live], expected[:, live])


def last_numbers(value, path=""):
    """The path and value of the last float in a message: all before it must be decoded rightly."""
    if isinstance(value, float):
        return path, value
    if hasattr(value, "__dataclass_fields__"):
        names = reversed(value.__dataclass_fields__)
        found = (last_numbers(getattr(value, name), f"{path}.{name}") for name in names)
        return next(filter(None, found), None)
    return None


@pytest.mark.parametrize("bag", ALL_TYPES)
def test_every_type_with_a_float_is_decoded_from_its_definition(usdtune, data, tmp_path, bag):
    bag = data / "formats" / bag
    found = {topic: last for topic, message in messages(bag) if (last := last_numbers(message))}
    assert len(found) > 40
    for topic, (path, value) in found.items():
        (tmp_path / "map.yaml").write_text(
            f"position_topic: {topic}\nposition_fields: {path[1:]}\ntime_field: log_time\n"
        )
        read = Recording.parse(usdtune("convert", bag, "--mapping", tmp_path / "map.yaml").stdout)
        assert read.position[-1].tolist() == [value], topic


@pytest.mark.parametrize(
    ("bag", "listed"),
    [
        *((f"{kind}_wbag", "AAA (std_msgs/msg/String, 804 m") for kind in ("mcap", "sqlite3")),
        *((f"{kind}_talker", "/topic (std_msgs/msg/String, 10 m") for kind in ("mcap", "sqlite3")),
        *((f"{kind}_multiple_files", "String, 3177 messages") for kind in ("mcap", "sqlite3")),
        ("sqlite3_empty", "the bag is empty"),
    ],
)
def test_a_bag_without_joints_lists_what_it_holds(usdtune, data, bag, listed):
    bag = data / "formats/ros2_rosbag2_containers" / bag
    assert listed in usdtune("convert", bag, status=2).stderr


def test_a_lerobot_episode_is_what_pyarrow_reads(usdtune, data):
    root = data / "formats/lerobot_v21_g1"
    read = Recording.parse(usdtune("convert", root, "--episode", 3).stdout)
    table = pq.read_table(root / "data/chunk-000/episode_000003.parquet")
    assert read.joints[:2] == ("kLeftShoulderPitch", "kLeftShoulderRoll")
    np.testing.assert_array_equal(read.position, table["observation.state"].to_pylist())
    np.testing.assert_array_equal(read.command, table["action"].to_pylist())
    np.testing.assert_allclose(read.time, table["timestamp"].to_numpy(), atol=1e-6)


def test_the_so101_log_needs_only_a_mapping(usdtune, data, tmp_path):
    folder = data / "recordings/so101"
    (tmp_path / "map.yaml").write_text(SO101_MAPPING)
    done = usdtune("convert", folder / "as_recorded", "--mapping", tmp_path / "map.yaml")
    read, expected = Recording.parse(done.stdout), Recording.read(folder / "holdout.csv")
    assert done.stdout.split("\n")[0] == (folder / "holdout.csv").read_text().split("\n")[0]
    # The reference has nine digits, and the gripper's scale is known to six.
    np.testing.assert_allclose(read.time, expected.time, rtol=1e-8)
    for signal in ("position", "velocity", "command"):
        ours, theirs = getattr(read, signal), getattr(expected, signal)
        np.testing.assert_allclose(ours[:, :5], theirs[:, :5], rtol=1e-8)
        np.testing.assert_allclose(ours[:, 5], theirs[:, 5], rtol=1e-5, atol=5e-6)
