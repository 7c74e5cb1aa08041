"""Whole commands and IMUs in bags and datasets. Every recording here is made up."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reference import bags
from reference.bags import Entry, joint_state, make

STEP = 10_000_000
STAMPS = [bags.UNIX_START + row * STEP for row in range(100)]
ROWS = np.arange(100)
ONES = np.ones(100)

bags.register("control_msgs/msg/InterfaceValue", "string[] interface_names\nfloat64[] values\n")
bags.register(
    "control_msgs/msg/DynamicJointState",
    "std_msgs/Header header\nstring[] joint_names\nInterfaceValue[] interface_values\n",
)
bags.register("legs/msg/MotorState", "uint8 mode\nfloat32 q\nfloat32 dq\nfloat32 tau_est\n")
bags.register(
    "legs/msg/MotorCmd", "uint8 mode\nfloat32 q\nfloat32 dq\nfloat32 tau\nfloat32 kp\nfloat32 kd\n"
)
bags.register(
    "legs/msg/IMUState", "float32[4] quaternion\nfloat32[3] gyroscope\nfloat32[3] accelerometer\n"
)
bags.register("legs/msg/LowState", "uint32 tick\nIMUState imu_state\nMotorState[4] motor_state\n")
bags.register("legs/msg/LowCmd", "MotorCmd[4] motor_cmd\nuint32 crc\n")


@pytest.fixture
def convert(usdtune, tmp_path):
    """The columns and the findings of a path, or of entries; keywords are the mapping."""

    def run(source, *options, status=0, **mapping):
        if isinstance(source, list):
            source = bags.write_mcap(tmp_path / "a.mcap", sorted(source, key=lambda e: e.arrival))
        (tmp_path / "map.json").write_text(json.dumps(mapping))
        options = ("--mapping", tmp_path / "map.json", *options)
        done = usdtune("convert", source, *options, status=status)
        if status != 0:
            return done.stderr
        header, *rows = csv.reader(done.stdout.splitlines())
        return dict(zip(header, np.array(rows, dtype=float).T, strict=True)), done.stderr

    return run


def topic(name, message):
    """`message` makes one from a row's number and stamp."""
    return [Entry(name, stamp, message(row, stamp)) for row, stamp in enumerate(STAMPS)]


def states():
    return topic("/joint_states", lambda row, t: joint_state(t, "ab", [row / 100, -row / 100]))


def expect(read, joint, **signals):
    """The joint or body has these columns beside its position, and no others."""
    own = {name.split(".")[1]: v for name, v in read.items() if name.startswith(f"{joint}.")}
    assert set(own) - {"position"} == set(signals) - {"position"}
    for name, values in signals.items():
        np.testing.assert_allclose(own[name], values * ONES, atol=1e-6, err_msg=name)


def whole(row):
    return [row, 1], [2 * row, 2], [3 * row, 3]


def controller(row, stamp, output=()):
    points = bags.point(*whole(row)), bags.point([row / 100, 0]), bags.point(), bags.point(*output)
    return make(bags.CONTROLLER_STATE, bags.header(stamp), ["a", "b"], *points)


def one_trajectory():
    points = [bags.point(*whole(row), due=row * STEP) for row in range(100)]
    return [Entry("/arm/joint_trajectory", STAMPS[0], bags.trajectory(0, "ab", points))]


@pytest.mark.parametrize(
    "commands",
    [
        topic("/joint_commands", lambda row, t: joint_state(t, "ab", *whole(row))),
        one_trajectory(),
        topic("/arm/controller_state", controller),
    ],
    ids=["state", "trajectory", "controller"],
)
def test_velocities_and_efforts_come_with_the_positions(convert, commands):
    read, notes = convert(states() + commands)
    expect(read, "a", command=ROWS, velocity_command=2 * ROWS, effort_command=3 * ROWS)
    expect(read, "b", command=1, velocity_command=2, effort_command=3)
    assert "velocity_command, effort_command from" in notes
    read, _ = convert(states() + commands, ignore_signals="velocity_command")
    expect(read, "b", command=1, effort_command=3)


def test_a_reference_that_the_controller_does_not_send_on_is_named(convert):
    read, notes = convert(topic("/c", lambda row, t: controller(row, t, [[row, 1]])))
    expect(read, "a", command=ROWS)
    assert "the velocity_command on /c is not used" in notes


def test_a_leader_arm_gives_positions_only(convert):
    leader = topic("/leader/joint_states", lambda row, t: joint_state(t, "ab", *whole(row)))
    topics = {"position_topic": "/joint_states", "command_topic": "/leader/joint_states"}
    read, notes = convert(states() + leader, **topics)
    expect(read, "a", command=ROWS)
    assert "the effort_command on /leader/joint_states is not used" in notes
    read, _ = convert(states() + leader, **topics, velocity_command_fields="velocity")
    expect(read, "a", command=ROWS, velocity_command=2 * ROWS)


def test_each_joint_has_the_commands_that_are_filled_in_for_it(convert):
    def command(row, stamp):
        return joint_state(stamp, "ab", [row, np.nan], [np.nan, 5] if row < 50 else [0, 6], [0, 0])

    read, notes = convert(states() + topic("/joint_command", command))
    expect(read, "a", command=ROWS)
    expect(read, "b", velocity_command=5 + (ROWS >= 50))
    assert "warning" not in notes


def test_a_message_without_velocities_asks_for_none(convert):
    commands = topic("/cmd", lambda row, t: joint_state(t, "a", [row], [4] if row < 50 else []))
    expect(convert(states() + commands)[0], "a", command=ROWS, velocity_command=4 * (ROWS < 50))


@pytest.mark.parametrize("kind", ["velocity", "effort"])
@pytest.mark.parametrize("is_named", [False, True])
def test_a_forward_controller_is_known_by_its_topic(convert, kind, is_named):
    name = f"/forward_{kind}_controller/commands"
    entries = states() + topic(name, lambda row, _: bags.array([row, 7]))
    mapping = {"command_joint_names": ["b", "a"]} | ({"command_topic": name} if is_named else {})
    read, notes = convert(entries, **mapping)
    expect(read, "b", **{f"{kind}_command": ROWS})
    assert f"{kind}_command from {name}" in notes
    expect(convert(entries, **mapping, command_kind="position")[0], "b", command=ROWS)


def test_an_arm_and_a_wheel_have_a_controller_each(convert):
    entries = states() + topic("/arm/commands", lambda row, _: bags.array([row]))
    entries += topic("/wheel_velocity/commands", lambda row, _: bags.array([2 * row]))
    assert "ambiguous" in convert(entries, status=2, command_joint_names="a")
    read, _ = convert(entries, command_joint_names="a", velocity_command_joint_names="b")
    expect(read, "a", command=ROWS)
    expect(read, "b", velocity_command=2 * ROWS)


def test_each_signal_may_have_a_topic_of_its_own(convert):
    entries = states() + topic("/u", lambda row, _: bags.array([row, 1]))
    entries += [
        Entry("/p", STAMPS[0], bags.array([30, 40])),
        *topic("/goal", lambda *_: bags.array([0, 0])),
    ]
    read, notes = convert(entries, joint_names=["a", "b"], effort_command_topic="/u", kp_topic="/p")
    expect(read, "a", effort_command=ROWS, kp=30)
    assert "may hold commands too: /goal" in notes


def low_level(command):
    def state(row, _):
        imu = [0.8, 0, 0.6, 0], [1, 2, row], [0, 0, 9.75]
        motors = [make("legs/MotorState", 1, row / 64 + k, k + 1, k + 2) for k in range(4)]
        arrays = [np.array(values, "f4") for values in imu]
        return make("legs/LowState", row, make("legs/IMUState", *arrays), motors)

    def commands(row, _):
        return make("legs/LowCmd", [make("legs/MotorCmd", *command(row, k)) for k in range(4)], 0)

    return topic("/lowstate", state) + topic("/lowcmd", commands)


@pytest.mark.parametrize(
    ("first", "mapping"),
    [
        (0, {}),
        (
            2,
            {
                "position_topic": "/lowstate",
                "position_fields": "motor_state[2:4].q",
                "command_topic": "/lowcmd",
                "command_fields": "motor_cmd[2:4].q",
            },
        ),
    ],
)
def test_low_level_messages_give_five_fields_and_an_imu(convert, first, mapping):
    entries = low_level(lambda row, k: (0, row, k + 3, k + 4, 20 + row, k + 0.5))
    read, _ = convert(entries, joint_names=["hip", "knee"], **mapping)
    k = first + 1
    measured = {"position": ROWS / 64 + k, "velocity": k + 1, "effort": k + 2}
    commands = {"command": ROWS, "velocity_command": k + 3, "effort_command": k + 4}
    expect(read, "knee", **measured, **commands, kp=20 + ROWS, kd=k + 0.5)
    expect(read, "imu", qx=0, qy=0.6, qz=0, qw=0.8, wx=1, wy=2, wz=ROWS, ax=0, ay=0, az=9.75)


def test_stop_values_and_a_disabled_motor_switch_terms_off(convert):
    def command(row, _):
        position, velocity = (2.146e9 if 20 <= row < 40 else 1), (16000 if 40 <= row < 60 else 2)
        return int(row < 80), position, velocity, 3, 20, 0.5

    read, _ = convert(low_level(command), joint_names=["hip"])
    np.testing.assert_array_equal(read["hip.kp"][::20], [20, 0, 20, 20, 0])
    np.testing.assert_array_equal(read["hip.kd"][::20], [0.5, 0.5, 0, 0.5, 0])
    np.testing.assert_array_equal(read["hip.effort_command"][::20], [3, 3, 3, 3, 0])
    assert (read["hip.command"].max(), read["hip.velocity_command"].max()) == (1, 2)


def imu(name, frame, orientation_covariance=0.0):
    def message(row, stamp):
        header, known = bags.header(stamp), np.zeros(9)
        header.frame_id = frame
        return make(
            "sensor_msgs/Imu",
            header,
            make("geometry_msgs/Quaternion", 0, 0, 0.6, 0.8),
            np.array([orientation_covariance] + [0] * 8),
            make("geometry_msgs/Vector3", 0, 0, row / 1000),
            known,
            make("geometry_msgs/Vector3", 0, 0, 9.8),
            known,
        )

    return topic(name, message)


RATES = {"wx": 0, "wy": 0, "wz": ROWS / 1000, "ax": 0, "ay": 0, "az": 9.8}


def test_an_imu_goes_by_its_frame_and_gives_what_it_measures(convert):
    read, _ = convert(states() + imu("/imu", "trunk"))
    expect(read, "trunk", qx=0, qy=0, qz=0.6, qw=0.8, **RATES)
    expect(convert(states() + imu("/imu", "", -1.0))[0], "imu", **RATES)
    expect(convert(states() + imu("/imu", "trunk"), ignore_signals="imu")[0], "trunk")


def test_a_mapping_that_names_the_positions_topic_names_the_imus_too(convert):
    entries = states() + imu("/imu", "trunk", -1.0)
    read, notes = convert(entries, position_topic="/joint_states")
    expect(read, "trunk")
    assert "these IMUs are not read: /imu" in notes
    expect(convert(entries, position_topic="/joint_states", imu_topic="/imu")[0], "trunk", **RATES)


def test_a_slow_gyroscope_is_interpolated(convert):
    expect(convert(states() + imu("/imu", "trunk", -1.0)[::3])[0], "trunk", **RATES)


def test_of_two_imus_none_is_guessed(convert):
    entries = states() + imu("/head", "head", -1.0) + imu("/body", "trunk", -1.0)
    read, notes = convert(entries)
    assert len(read) == 3
    assert "these IMUs are not read: /head, /body" in notes
    expect(convert(entries, imu_topic="/body")[0], "trunk", **RATES)
    assert "has an orientation" in convert(entries, status=2, imu_topic="/joint_states")


@pytest.mark.parametrize(
    ("frame", "link"),
    [("imu_link", "base"), ("imu_in_hand", "hand"), ("arm/hand/imu", "hand"), ("camera_imu", None)],
)
def test_an_imus_frame_is_matched_to_a_link_or_named(convert, tmp_path, frame, link):
    body = (
        '(prepend apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI"]) {float physics:mass = 1}'
    )
    (tmp_path / "arm.usda").write_text(f"""#usda 1.0
def Xform "arm" (prepend apiSchemas = ["PhysicsArticulationRootAPI"]) {{
    def Xform "base" {body}
    def Xform "hand" {body}
    def PhysicsRevoluteJoint "a" {{
        rel physics:body0 = </arm/base>
        rel physics:body1 = </arm/hand>
    }}
}}
""")
    entries, stage = states() + imu("/imu", frame, -1.0), ("--stage", tmp_path / "arm.usda")
    read, notes = convert(entries, *stage)
    expect(read, link or frame, **RATES)
    assert ("is on no link" in notes) == (link is None)
    expect(convert(entries, *stage, bodies={frame: "hand"})[0], "hand", **RATES)


def test_dynamic_joint_states_are_read_by_their_interfaces_names(convert):
    def message(row, stamp):
        entries = {
            "sensor": {"force.x": 9},
            "a": {"effort": 3, "position": row / 100, "current": 4, "velocity": 1},
            "b": {"position": -row / 100},
        }
        values = [
            make("control_msgs/InterfaceValue", list(own), np.array([*own.values()], float))
            for own in entries.values()
        ]
        return make("control_msgs/DynamicJointState", bags.header(stamp), list(entries), values)

    entries = topic("/dynamic_joint_states", message)
    read, notes = convert(entries)
    expect(read, "a", position=ROWS / 100, velocity=1, effort=3)
    expect(read, "b", position=-ROWS / 100)
    assert "sensor" not in notes
    expect(convert(entries, torque_fields="current")[0], "a", velocity=1, effort=4)
    assert "positions from /joint_states" in convert(entries + states())[1]


def dataset(root, robot_type, features):
    """`features` has each one's values by their names."""
    columns = {
        feature: pa.array(np.column_stack([v * ONES for v in values.values()]).tolist())
        for feature, values in features.items()
    }
    (root / "data").mkdir(parents=True)
    table = pa.table(columns | {"frame_index": ROWS, "episode_index": 0 * ROWS})
    pq.write_table(table, root / "data/file-000.parquet")
    described = {name: {"dtype": "float64", "names": list(own)} for name, own in features.items()}
    info = {"codebase_version": "v3.0", "robot_type": robot_type, "fps": 30, "features": described}
    (root / "meta").mkdir()
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def test_a_g1_dataset_names_its_joints_by_q(convert, tmp_path):
    gyroscope = {f"imu.gyro.{axis}": k for k, axis in enumerate("xyz")}
    features = {
        "observation.state": {"kKnee.q": ROWS / 100, "kKnee.dq": 1, "kKnee.tau": 2} | gyroscope,
        "observation.temperature": {"kKnee": 40},
        "action": {"kKnee.q": 0.5, "kKnee.kp": 30, "kKnee.kd": 2},
        "action.effort": {"kKnee": 4},
    }
    read, notes = convert(dataset(tmp_path / "set", "unitree_g1", features))
    expect(read, "kKnee", velocity=1, effort=2, command=0.5, effort_command=4, kp=30, kd=2)
    expect(read, "imu", wx=0, wy=1, wz=2)
    assert "not read: observation.temperature" in notes


def test_a_mapping_may_keep_the_q_in_a_joints_name(convert, tmp_path):
    features = {"observation.state": {"kKnee.q": ROWS / 100}, "action": {"kKnee.q": 0.5}}
    read, _ = convert(dataset(tmp_path / "set", "unitree_g1", features), joints={"kKnee.q": "knee"})
    expect(read, "knee", position=ROWS / 100, command=0.5)


@pytest.mark.parametrize("robot", ["openarm_follower", "rebot_b601_follower", "bi_yam_follower"])
def test_small_degrees_are_not_taken_for_radians(convert, tmp_path, robot):
    features = {
        "observation.state": {"j.pos": ROWS / 25},
        "action": {"j.pos": 3, "j.vel": 90, "j.torque": 2},
    }
    root = dataset(tmp_path / "set", robot, features)
    assert "unit: deg" in convert(root, status=2)
    read, notes = convert(root, unit="deg")
    expect(read, "j", command=np.radians(3), velocity_command=np.pi / 2, effort_command=2)
    assert ("sends only their positions" in notes) == robot.startswith("openarm")


@pytest.mark.parametrize(
    ("robot", "family", "steps"),
    [
        ("so101_follower", None, -4095),
        ("koch_follower", None, 4095),
        ("hope_jr_hand", None, -1023),
        ("so101_follower", "dynamixel", 4095),
    ],
)
def test_a_calibration_is_read_by_the_kind_of_servo(convert, tmp_path, robot, family, steps):
    root = dataset(tmp_path / "set", robot, {"observation.state": {"j.pos": ROWS}})
    servo = {"drive_mode": 1, "range_min": 100, "range_max": 900}
    (tmp_path / "arm.json").write_text(json.dumps({"j": servo}))
    mapping = {"unit": "normalized", "calibration": "arm.json", "servo_family": family}
    expect(convert(root, **mapping)[0], "j", position=4 * ROWS * 2 * np.pi / steps)
    (tmp_path / "arm.json").write_text(json.dumps({"j": servo | {"range_max": 9000}}))
    assert "servo_family" in convert(root, status=2, **mapping)
