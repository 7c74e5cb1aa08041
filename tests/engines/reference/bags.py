"""Writes ROS 2 bags and MCAP files with `rosbags` and `mcap`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from reference.recording import Array, Recording

UNIX_START = 1_750_000_000_123_456_789
LATENCY = 700_000
STORE = get_typestore(Stores.ROS2_JAZZY)
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"


def register(name: str, text: str) -> None:
    STORE.register(get_types_from_msg(text, name))


register(
    CONTROLLER_STATE,
    "std_msgs/Header header\nstring[] joint_names\n"
    + "".join(
        f"trajectory_msgs/JointTrajectoryPoint {name}\n"
        for name in ("reference", "feedback", "error", "output")
    ),
)


class Entry(NamedTuple):
    topic: str
    arrival: int
    message: Any


def make(kind: str, *values: Any, **fields: Any) -> Any:
    """A message of type `package/Type`."""
    package, _, name = kind.replace("/msg/", "/").partition("/")
    return STORE.types[f"{package}/msg/{name}"](*values, **fields)


def header(stamp: int) -> Any:
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, 10**9)), "base")


def floats(values: Iterable[float]) -> Array:
    """Empty if there is no value, as ROS drivers leave what they do not measure."""
    array = np.array(values, dtype=float)
    return array[:0] if np.isnan(array).all() else array


def joint_state(stamp: int, names: Sequence[str], *signals: Iterable[float]) -> Any:
    arrays = [floats(values) for values in (*signals, [], [], [])[:3]]
    return make("sensor_msgs/JointState", header(stamp), list(names), *arrays)


def point(*signals: Iterable[float], due: int = 0) -> Any:
    position, velocity, effort = (floats(values) for values in (*signals, [], [], [])[:3])
    duration = make("builtin_interfaces/Duration", *divmod(due, 10**9))
    kind = "trajectory_msgs/JointTrajectoryPoint"
    return make(kind, position, velocity, floats([]), effort, duration)


def trajectory(stamp: int, names: Sequence[str], points: list[Any]) -> Any:
    return make("trajectory_msgs/JointTrajectory", header(stamp), list(names), points)


def array(values: Iterable[float]) -> Any:
    layout = make("std_msgs/MultiArrayLayout", [], 0)
    return make("std_msgs/Float64MultiArray", layout, floats(values))


def stamps(recording: Recording, start: int = UNIX_START) -> list[int]:
    return [start + round(time * 1e9) for time in recording.time.tolist()]


def entries(recording: Recording, commands: str = "state") -> Iterator[Entry]:
    """`commands` is the kind of message that carries them. Their joints are in reverse order."""
    names = recording.joints
    for row, stamp in enumerate(stamps(recording)):
        measured = (recording.position[row], recording.velocity[row], recording.effort[row])
        command, arrival = recording.command[row], stamp + LATENCY
        if commands == "controller":
            points = (point(command), point(*measured), point(), point())
            state = make(CONTROLLER_STATE, header(stamp), list(names), *points)
            yield Entry("/arm/controller_state", arrival, state)
            continue
        yield Entry("/joint_states", arrival, joint_state(stamp, names, *measured))
        if commands == "state":
            yield Entry("/joint_commands", arrival, joint_state(stamp, names[::-1], command[::-1]))
        elif commands == "array":
            yield Entry("/arm/commands", arrival, array(command[::-1]))
        elif commands == "trajectory":
            message = trajectory(0, names[::-1], [point(command[::-1])])
            yield Entry("/arm/joint_trajectory", arrival, message)


def serialize(message: Any, little_endian: bool = True) -> bytes:
    return bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def write_bag(
    path: Path, messages: Iterable[Entry], storage: str = "MCAP", compression: str = "NONE"
) -> Path:
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    if compression != "NONE":
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, arrival, message in messages:
            if topic not in connections:
                kind = message.__msgtype__
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(connections[topic], arrival, serialize(message))
    return path


def write_mcap(
    path: Path,
    messages: Iterable[Entry],
    compression: str = "ZSTD",
    *,
    definitions: dict[str, tuple[str, str]] | None = None,
    little_endian: bool = True,
    **options: Any,
) -> Path:
    """A message may be bytes of JSON. `definitions` gives types another encoding and text."""
    with path.open("wb") as file:
        writer = McapWriter(file, compression=CompressionType[compression], **options)
        writer.start()
        channels = {}
        for topic, arrival, message in messages:
            is_json = isinstance(message, bytes)
            if topic not in channels:
                kind = "JointState" if is_json else message.__msgtype__
                encoding, text = (definitions or {}).get(kind) or (
                    ("jsonschema", "{}")
                    if is_json
                    else ("ros2msg", STORE.generate_msgdef(kind, ros_version=2)[0])
                )
                schema = writer.register_schema(kind, encoding, text.encode())
                channels[topic] = writer.register_channel(
                    topic, "json" if is_json else "cdr", schema
                )
            data = message if is_json else serialize(message, little_endian)
            writer.add_message(channels[topic], arrival, data, arrival)
        writer.finish()  # type: ignore[no-untyped-call]
    return path
