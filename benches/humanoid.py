"""Measures the memory that fitting every value of the G1 to ten minutes of data takes.

Usage: tests/engines/python benches/humanoid.py [RATE]

The recording is simulated by usdtune itself, at RATE samples a second (100 by default).
It comes from the asset as authored, so the fit is short, finds no gain and exits with 1.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from reference.binary import Usdtune, data_folder
from reference.motion import from_rest, multisine, sample_times
from reference.newton_import import import_robot

GAINS = ("--gains", "40,1")
SELECTION = "link_mass,link_com,link_inertia,joint_friction,joint_viscous_friction,joint_armature"


def record(usdtune: Usdtune, stage: Path, folder: Path, rate: float) -> Path:
    robot = import_robot(stage)
    low, high = robot.model.jnt_range.T
    times, middle = sample_times(600, rate), (low + high) / 2
    motion = multisine(times, len(low), (0.3, 0.7, 1.7), seed=1) * np.minimum(high - low, 2) / 5
    commands = from_rest(robot.joints, times, middle, middle + motion).write(folder / "g1.csv")
    return usdtune.simulate(stage, commands, *GAINS).as_measured(1e-4, 5e-3, 1).write(commands)


def main() -> None:
    usdtune, stage = Usdtune.find(), data_folder() / "robots/mjc_g1/g1.usda"
    with tempfile.TemporaryDirectory() as scratch:
        rate = float(sys.argv[1]) if sys.argv[1:] else 100
        telemetry = record(usdtune, stage, Path(scratch), rate)
        inputs = ["--stage", stage, "--telemetry", telemetry, "--out", Path(scratch, "run")]
        command = [usdtune.path, "fit", *inputs, *GAINS, "--select", SELECTION, "--quiet"]
        start, peak_kib = time.perf_counter(), 0
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
            # The figure that `wait` gives would include this script's own memory.
            while process.poll() is None:
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak_kib = max([peak_kib, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
                time.sleep(0.02)
        seconds, peak = time.perf_counter() - start, peak_kib * 1024 / 1e6
        print(f"exit status {process.returncode}, {seconds:.0f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main()
