"""What real bags do: other clocks, several publishers, custom types, and missing ends."""

import json
import shutil
import sqlite3

import numpy as np
import pytest

from reference import bags
from reference.bags import Entry, joint_state
from reference.recording import Recording

START, STEP = bags.UNIX_START, 10_000_000
STAMPS = [START + row * STEP for row in range(300)]
WAVE = 1 + np.sin(np.arange(300) / 40)


def states(names=("a", "b"), topic="/joint_states"):
    rows = zip(STAMPS, WAVE, strict=True)
    return [Entry(topic, t, joint_state(t, names, [x, -x][: len(names)])) for t, x in rows]


@pytest.fixture
def convert(usdtune, tmp_path):
    """Converts a path, or entries written as MCAP; keywords are the mapping."""

    def run(source, status=0, **mapping):
        if isinstance(source, list):
            source = bags.write_mcap(tmp_path / "a.mcap", sorted(source, key=lambda e: e.arrival))
        (tmp_path / "map.json").write_text(json.dumps(mapping))
        done = usdtune("convert", source, "--mapping", tmp_path / "map.json", status=status)
        return (Recording.parse(done.stdout), done.stderr) if status == 0 else done.stderr

    return run


def test_names_are_matched_in_every_message(convert):
    entries = states()
    for row in range(1, 300, 3):
        swapped = joint_state(STAMPS[row], "ba", [-WAVE[row], WAVE[row]])
        entries[row] = entries[row]._replace(message=swapped)
    read, _ = convert(entries)
    np.testing.assert_array_equal(read.position, np.column_stack([WAVE, -WAVE]))


def test_publishers_of_different_joints_are_merged(convert):
    late = [t + 1_000_000 for t in STAMPS[::2]]
    gripper = [Entry("/joint_states", t, joint_state(t, ["g"], [t % 10**12 / 1e9])) for t in late]
    read, _ = convert(states() + gripper)
    assert read.joints == ("a", "b", "g")
    np.testing.assert_array_equal(read.position[:, 0], WAVE)
    age = read.position[:, 2] - (START % 10**12 / 1e9 + read.time)
    np.testing.assert_allclose(age, [0.001, -0.009] * 150, atol=1e-9)


@pytest.mark.parametrize("lateness", [0, 3_000_000])
@pytest.mark.parametrize("dummy_first", [False, True])
def test_a_dummy_publisher_is_refused_with_both_name_lists(convert, lateness, dummy_first):
    times = [t + lateness for t in STAMPS]
    dummy = [Entry("/joint_states", t, joint_state(t, "ba", [0, 0])) for t in times]
    message = convert(dummy + states() if dummy_first else states() + dummy, status=2)
    assert "[a, b]" in message
    assert "[b, a]" in message


def test_header_time_is_preferred_to_bursty_arrivals(convert):
    entries = [e._replace(arrival=e.arrival // (25 * STEP) * 25 * STEP) for e in states()]
    read, notes = convert([*entries, entries[7]])
    np.testing.assert_allclose(read.time, np.arange(300) / 100, atol=1e-12)
    assert "`header.stamp`" in notes
    assert "1 with a missing or repeated time" in notes


def test_zero_stamps_fall_back_on_the_log_time(convert):
    read, notes = convert([e._replace(message=joint_state(0, "a", [1])) for e in states()])
    np.testing.assert_allclose(read.time, np.arange(300) / 100, atol=1e-12)
    assert "log times" in notes


def test_commands_without_a_header_join_a_simulation_that_runs_at_half_speed(convert):
    rows = range(300)
    entries = [Entry("/state", START + 2 * r * STEP, joint_state(r * STEP, "a", [r])) for r in rows]
    entries += [Entry("/cmd", START + (2 * r - 1) * STEP, bags.array([r])) for r in rows[::10]]
    read, _ = convert(entries)
    np.testing.assert_allclose(read.time, np.arange(300) / 100, atol=1e-12)
    np.testing.assert_array_equal(read.command[:, 0], np.arange(300) // 10 * 10)


def test_a_new_trajectory_replaces_the_rest_of_the_last(convert):
    def plan(row, base):
        points = [bags.point([base + k, 0], due=k * STEP) for k in range(200)]
        return Entry("/arm/joint_trajectory", STAMPS[row], bags.trajectory(0, "ab", points))

    read, _ = convert([*states(), plan(0, 0), plan(100, 1000)])
    np.testing.assert_array_equal(read.command[:, 0], [*range(100), *range(1000, 1200)])


def test_an_array_without_names_needs_an_order(convert):
    entries = states() + [Entry("/commands", t, bags.array([1, 2])) for t in STAMPS]
    assert "command_joint_names: [a, b]" in convert(entries, status=2)
    read, _ = convert(entries, command_joint_names=["b", "a"])
    assert read.command[0].tolist() == [2, 1]


def test_two_state_topics_are_listed_with_a_mapping_to_start_from(convert):
    message = convert(states(topic="/left") + states(topic="/right"), status=2)
    assert "/right (sensor_msgs/msg/JointState, 300 messages)" in message
    assert "position_topic: /left" in message


@pytest.mark.parametrize(
    ("commands", "code"),
    [
        ([], "missing-topic"),
        (
            [Entry("/c", t + 10**11, joint_state(t + 10**11, "ab", [1, 2])) for t in STAMPS],
            "alignment",
        ),
        (
            [Entry("/c", t - 10**11, joint_state(t - 10**11, "ab", [1, 2])) for t in STAMPS],
            "alignment",
        ),
        ([Entry("/c", t, joint_state(t, "ab", [1, 2, 3])) for t in STAMPS], "shape"),
        ([Entry("/c", t, joint_state(t, "xy", [1, 2])) for t in STAMPS], "no-positions"),
        ([Entry("/c", t, bags.make("std_msgs/String", "go")) for t in STAMPS], "missing-field"),
        ([Entry("/c", t, b"{broken") for t in STAMPS], "decode"),
    ],
)
def test_named_commands_that_cannot_be_used_are_an_error(convert, commands, code):
    assert f"error[{code}]" in convert(states() + commands, status=2, command_topic="/c")


def test_a_channel_is_absent_for_the_joints_that_lack_it(convert):
    rows = zip(STAMPS, WAVE, strict=True)
    entries = [Entry("/s", t, joint_state(t, "ab", [x, x], [1, 0], [np.nan, 2])) for t, x in rows]
    read, notes = convert(entries)
    np.testing.assert_array_equal([read.velocity[9], read.effort[9]], [[1, np.nan], [np.nan, 2]])
    assert notes.count("dead-channel") == 2


MOTOR = "uint8 mode\nfloat32 q\nfloat32 dq\nint8[3] spare\n"
LOW_STATE = 'uint8 IDLE=0\nstring<=8 label "x"\nuint64 tick\nMotor[3] motor\nbool ok True\n'
bags.register("dog/msg/Motor", MOTOR)
bags.register("dog/msg/LowState", LOW_STATE)


@pytest.mark.parametrize("embedded", [True, False])
def test_a_custom_type_is_decoded_from_its_definition(convert, tmp_path, embedded):
    def low_state(row):
        motors = [
            bags.make("dog/Motor", 1, row / 8 + k, k + 1, np.zeros(3, "i1")) for k in range(3)
        ]
        return bags.make("dog/LowState", "abc", 7000 + 2 * row, motors, True)

    entries = [Entry("/low", stamp, low_state(row)) for row, stamp in enumerate(STAMPS)]
    bag = bags.write_bag(tmp_path / "bag", entries, "SQLITE3")
    mapping = {
        "position_topic": "/low",
        "position_fields": "motor[1:3].q",
        "velocity_fields": "motor[1:3].dq",
        "time_field": "tick",
        "time_unit": "ms",
        "joint_names": ["hip", "knee"],
    }
    if not embedded:
        database = sqlite3.connect(next(bag.glob("*.db3")))
        database.execute("DROP TABLE message_definitions")
        database.close()
        assert "message_definitions" in convert(bag, status=2, **mapping)
        (tmp_path / "dog/msg").mkdir(parents=True)
        (tmp_path / "dog/msg/Motor.msg").write_text(MOTOR)
        (tmp_path / "dog/msg/LowState.msg").write_text(LOW_STATE)
        mapping["message_definitions"] = "dog"
    read, _ = convert(bag, **mapping)
    assert read.time[4] == 0.008
    assert read.position[4].tolist() == [1.5, 2.5]
    assert read.velocity[4].tolist() == [2, 3]


def test_a_pose_and_a_force_become_body_columns(usdtune, tmp_path):
    def vector(kind, *values):
        return bags.make(f"geometry_msgs/{kind}", *values)

    pose = vector("Pose", vector("Point", 1, 2, 3), vector("Quaternion", 0, 0, 0.6, 0.8))
    wrench = vector("Wrench", vector("Vector3", 4, 5, 6), vector("Vector3", 9, 9, 9))
    entries = states("a")
    entries += [Entry("/tool", t, vector("PoseStamped", bags.header(t), pose)) for t in STAMPS]
    entries += [Entry("/ft", t, vector("WrenchStamped", bags.header(t), wrench)) for t in STAMPS]
    (tmp_path / "topic_map.yaml").write_text(
        "position_topic: /joint_states\nend_effector_pose_topic: /tool\ncontact_force_topic: /ft\n"
    )
    bags.write_bag(tmp_path / "bag", entries)
    titles, row, *_ = usdtune("convert", tmp_path).stdout.splitlines()
    assert titles.endswith("end_effector.qw,contact.fx,contact.fy,contact.fz")
    assert [float(cell) for cell in row.split(",")] == [0, 1, 1, 2, 3, 0, 0, 0.6, 0.8, 4, 5, 6]


@pytest.mark.parametrize("kind", ["NONE", "ZSTD", "LZ4", "SQLITE3"])
def test_a_file_cut_short_gives_what_is_whole(usdtune, convert, tmp_path, kind):
    rows = range(3000)
    entries = [Entry("/s", r * STEP, joint_state(START + r * STEP, "a", [r])) for r in rows]
    if kind == "SQLITE3":
        file = next(bags.write_bag(tmp_path / "bag", entries, kind).glob("*.db3"))
    else:
        file = bags.write_mcap(tmp_path / "cut.mcap", entries, kind, chunk_size=10_000)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    read, notes = convert(file)
    assert 1200 < len(read.time) < 2900
    np.testing.assert_array_equal(read.position[:, 0], np.arange(len(read.time)))
    assert "cut short" in notes
    usdtune("convert", file, "--strict", status=1)


def test_messages_still_in_the_journal_are_read_and_left_there(convert, tmp_path):
    file = next(bags.write_bag(tmp_path / "bag", states()[:100], "SQLITE3").glob("*.db3"))
    database = sqlite3.connect(file, isolation_level=None)
    database.execute("PRAGMA journal_mode=WAL")
    database.executemany(
        "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)",
        [(entry.arrival, bags.serialize(entry.message)) for entry in states()[100:]],
    )
    crashed = shutil.copytree(file.parent, tmp_path / "100% crashed?")
    database.close()
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    assert len(convert(crashed)[0].time) == 300
    assert {path: path.read_bytes() for path in crashed.iterdir()} == before


def test_a_ros1_bag_is_named_with_the_command_that_converts_it(convert, tmp_path):
    from rosbags.rosbag1 import Writer

    with Writer(tmp_path / "old.bag"):
        pass
    message = convert(tmp_path / "old.bag", status=2)
    assert "ROS 1" in message
    assert "rosbags-convert --src old.bag" in message
