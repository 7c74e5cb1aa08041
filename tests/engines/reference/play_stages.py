"""Replays one recording on many stages, as the engine of this environment loads them.

Usage: tests/engines/python [--mujoco-usd | --newton-1.6] -m reference.play_stages \\
           newton|newton-motors|isaac-lab|mujoco COMMANDS STAGE...

Beside each stage it leaves the motion as `.csv`, or why there is none as `.refused`.
"""

import sys
from pathlib import Path
from types import ModuleType

import mujoco
import numpy as np

from reference.recording import Recording
from reference.replay import replay
from reference.robot import Robot


def in_mujoco(stage: Path, commands: Recording, force_implicitfast: bool = False) -> Recording:
    """Without contact, and by default with the stage's own integrator."""
    model = mujoco.MjSpec.from_file(str(stage)).compile()
    if force_implicitfast:
        model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    paths = tuple(model.joint(index).name for index in range(model.njnt))
    robot = Robot(model, tuple(path.rpartition("/")[2] for path in paths), paths, None, ())
    return replay(robot, commands, lambda position, *_: np.zeros_like(position)).recording


def in_newton(stage: Path, commands: Recording, isaac_lab: bool) -> Recording:
    # The environment of MuJoCo's loader has no Newton.
    from reference.newton_import import open_stage, robot_of

    return replay(robot_of(open_stage(stage), isaac_lab), commands).recording


def main(loader: str, commands_file: str, *stages: str) -> None:
    commands = Recording.read(Path(commands_file))
    if loader == "newton-motors":
        # The published schemas hide a motor's attributes. Without them Newton reads all.
        sys.modules["newton_usd_schemas"] = ModuleType("newton_usd_schemas")
    for stage in map(Path, stages):
        try:
            if loader == "mujoco":
                motion = in_mujoco(stage, commands)
            else:
                motion = in_newton(stage, commands, loader == "isaac-lab")
        except (ValueError, FloatingPointError) as error:
            stage.with_suffix(".refused").write_text(str(error))
        else:
            motion.write(stage.with_suffix(".csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
