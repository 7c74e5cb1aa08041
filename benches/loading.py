"""Time and peak memory of loading long recordings. Needs 2.2 GB in the temporary folder.

Loading ends when `convert` prints its first byte.
"""

import os
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from mcap.writer import CompressionType, Writer

from reference import bags
from reference.binary import Usdtune

JOINTS = [f"joint_{number}" for number in range(12)]
SIGNALS = ("position", "velocity", "command")
RATE = 1000
# One second of motion, which repeats.
PHASES = 2 * np.pi * np.arange(RATE)[:, None] / RATE + np.arange(len(JOINTS))
SECOND = np.stack([np.sin(PHASES), 2 * np.pi * np.cos(PHASES), np.sin(PHASES + 0.1)], axis=1)


def write_csv(path: Path, seconds: int) -> None:
    titles = [f"{joint}.{signal}" for signal in SIGNALS for joint in JOINTS]
    cells = [",".join(f"{value:.9g}" for value in row.flat) for row in SECOND]
    block = "".join(f"@.{row:03},{text}\n" for row, text in enumerate(cells))
    with path.open("w") as file:
        file.write(",".join(["time", *titles]) + "\n")
        file.writelines(block.replace("@", str(second)) for second in range(seconds))


def states(seconds: int) -> Iterator[tuple[int, int, bytes]]:
    """Channel, time and bytes: measurements on the first, commands on the second."""
    bodies = [
        [bags.serialize(bags.joint_state(0, JOINTS, *part))[12:] for part in (row[:2], row[2:])]
        for row in SECOND
    ]
    for second in range(1_750_000_000, 1_750_000_000 + seconds):
        for row, pair in enumerate(bodies):
            head = struct.pack("<4siI", b"\0\1\0\0", second, row * 10**6)
            for channel, body in enumerate(pair):
                yield channel, second * 10**9 + row * 10**6, head + body


def write_mcap(path: Path, seconds: int, image_bytes: int = 0) -> None:
    """With `image_bytes`, a camera adds 25 frames a second, and nothing is compressed."""
    image = os.urandom(image_bytes)
    with path.open("wb") as file:
        compression = CompressionType.NONE if image else CompressionType.ZSTD
        writer = Writer(file, compression=compression)
        writer.start()
        channels = []
        for topic, kind in (
            ("/joint_states", "sensor_msgs/msg/JointState"),
            ("/joint_commands", "sensor_msgs/msg/JointState"),
            ("/camera", "sensor_msgs/msg/Image"),
        ):
            text = bags.STORE.generate_msgdef(kind, ros_version=2)[0].encode()
            schema = writer.register_schema(kind, "ros2msg", text)
            channels.append(writer.register_channel(topic, "cdr", schema))
        for channel, stamp, data in states(seconds):
            writer.add_message(channels[channel], stamp, data, stamp)
            if image and channel == 0 and stamp % (4 * 10**7) == 0:
                writer.add_message(channels[2], stamp, image, stamp)
        writer.finish()  # type: ignore[no-untyped-call]


def load(path: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and peak resident MB."""
    start = time.perf_counter()
    command = [str(Usdtune.find().path), "convert", "--quiet", str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        if process.stdout is None or not process.stdout.read(1):
            raise RuntimeError(f"{path} was refused")
        elapsed = time.perf_counter() - start
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.stdout.close()
        usage = os.wait4(process.pid, 0)[2]
    peak_kib = int(status.split("VmHWM:")[1].split()[0])
    return elapsed, usage.ru_utime + usage.ru_stime, peak_kib * 1024 / 1e6


def main() -> None:
    print("source                  file MB  numbers MB  seconds  processor s  peak MB")
    cases = [("csv", 360, 0), ("csv", 3600, 0), ("mcap", 360, 0), ("mcap", 3600, 0)]
    for kind, seconds, image_bytes in [*cases, ("mcap", 90, 640 * 480 * 3)]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"long.{kind}"
            if kind == "csv":
                write_csv(path, seconds)
            else:
                write_mcap(path, seconds, image_bytes)
            elapsed, processor, peak = min(load(path) for _ in range(3))
            name = f"{seconds} s, {kind}{', images' if image_bytes else ''}"
            numbers = 8 * (SECOND.size + RATE) * seconds / 1e6
            print(
                f"{name:22} {path.stat().st_size / 1e6:8.0f} {numbers:11.0f}"
                f" {elapsed:8.2f} {processor:12.2f} {peak:8.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
