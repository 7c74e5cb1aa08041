"""Replays a recording on a stage as MuJoCo's own USD loader reads it.

Usage: tests/engines/python --mujoco-usd -m reference.mujoco_loader STAGE COMMANDS OUT
"""

import sys
from pathlib import Path

import mujoco
import numpy as np

from reference.recording import Recording
from reference.replay import replay
from reference.robot import Robot


def main(stage: Path, commands: Path, out: Path) -> None:
    model = mujoco.MjSpec.from_file(str(stage)).compile()
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    paths = tuple(model.joint(index).name for index in range(model.njnt))
    robot = Robot(model, tuple(path.rpartition("/")[2] for path in paths), paths, None, ())
    result = replay(robot, Recording.read(commands), lambda position, *_: np.zeros_like(position))
    result.recording.write(out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
