"""Records the demo and the tutorial with MuJoCo, so that usdtune does not grade itself.

Usage: tests/engines/python usd-fixtures/demo/record.py [DIR]
"""

import copy
import json
import sys
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from reference.motion import from_rest, multisine, sample_times
from reference.newton_import import import_robot
from reference.recording import Array, Recording
from reference.replay import replay
from reference.robot import PASSIVE_FIELDS, Robot

HERE = Path(__file__).resolve().parent
JOINTS = ("waist", "shoulder", "elbow", "wrist")
# The arm as it was built, in SI units. The asset has the nominal stiffness and none of the rest.
TRUTH = {
    "joint_stiffness": (96.0, 185.0, 128.0, 22.0),
    "joint_friction": (1.4, 2.2, 1.1, 0.25),
    "joint_viscous_friction": (2.0, 3.0, 1.5, 0.3),
    "joint_armature": (0.18, 0.26, 0.11, 0.02),
}
HOME = np.array([0.0, 0.2, -0.4, 0.1])
REACH = np.array([1.0, 0.7, 0.8, 1.0])
RATE = 100
POSITION_NOISE, VELOCITY_NOISE = 1e-4, 5e-3


def built_arm(stiffness: ArrayLike | None) -> Robot:
    """Without a `stiffness` it has the asset's."""
    asset = import_robot(HERE / "arm.usda")
    if asset.joints != JOINTS:
        raise ValueError(f"arm.usda has the joints {asset.joints}, not {JOINTS}")
    model = copy.copy(asset.model)
    for parameter, field in PASSIVE_FIELDS.items():
        getattr(model, field)[:] = TRUTH[parameter]
    if stiffness is not None:
        for joint, actuator in asset.joint_actuators.items():
            model.actuator_gainprm[actuator, 0] = np.asarray(stiffness)[joint]
            model.actuator_biasprm[actuator, 1] = -np.asarray(stiffness)[joint]
    # The softness of friction is derived from the inertia, armature included.
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return replace(asset, model=model)


def pick_and_place(time: Array, seed: int) -> Array:
    """Quick, smooth moves between random poses, with a pause at each."""
    move, pause = 0.8, 0.4
    stage, elapsed = np.divmod(time, move + pause)
    poses = np.random.default_rng(seed).uniform(-1, 1, (int(stage[-1]) + 2, len(JOINTS)))
    poses[0] = 0
    blend = np.sin(np.pi / 2 * np.minimum(elapsed / move, 1))[:, None] ** 2
    return np.array((1 - blend) * poses[stage.astype(int)] + blend * poses[stage.astype(int) + 1])


def record(arm: Robot, time: Array, motion: Array, seed: int) -> Recording:
    """Rounded to a tenth of the noise, to keep the files that the binary embeds small."""
    commands = from_rest(JOINTS, time, HOME, (HOME + REACH * motion).round(4))
    measured = replay(arm, commands).recording.as_measured(POSITION_NOISE, VELOCITY_NOISE, seed)
    return replace(
        measured, position=measured.position.round(5), velocity=measured.velocity.round(4)
    )


def write_log(path: Path, recording: Recording) -> None:
    """As a controller's own logger might: milliseconds, degrees and numbered joints."""
    titles = [f"J{n}_{signal}" for signal in ("actual_pos", "target_pos") for n in (1, 2, 3, 4)]
    angles = np.degrees(np.hstack([recording.position, recording.command]))
    header = "# Simulated with MuJoCo, with sensor noise.\n" + ",".join(["time_ms", *titles])
    table = np.column_stack([1000 * recording.time, angles])
    np.savetxt(path, table, ["%.0f"] + ["%.3f"] * 8, ",", header=header, comments="")


def tutorial(folder: Path) -> None:
    """The sweep is made at a third of the usual stiffness."""
    time, usual = sample_times(12, RATE), built_arm(None)
    sweep = multisine(time, len(JOINTS), (0.13, 0.37, 0.9, 2.1, 4.3), seed=5)
    write_log(folder / "sweep.csv", record(built_arm((40, 60, 40, 8)), time, sweep, seed=6))
    time = sample_times(6, RATE)
    write_log(folder / "moves.csv", record(usual, time, pick_and_place(time, seed=7), seed=8))


def main(folder: Path) -> None:
    arm = built_arm(TRUTH["joint_stiffness"])
    source = "Simulated with MuJoCo by record.py, with sensor noise"

    time = sample_times(20, RATE)
    sweep = multisine(time, len(JOINTS), (0.13, 0.37, 0.9, 2.1, 4.3), seed=1)
    record(arm, time, sweep, seed=2).write(folder / "train.csv", f"{source}: a multisine.")

    time = sample_times(12, RATE)
    moves = pick_and_place(time, seed=3)
    record(arm, time, moves, seed=4).write(folder / "holdout.csv", f"{source}: pick and place.")

    truth = {
        joint: {parameter: values[index] for parameter, values in TRUTH.items()}
        for index, joint in enumerate(JOINTS)
    }
    (folder / "truth.json").write_text(json.dumps(truth, indent=2) + "\n")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(Path(sys.argv[1]))
    else:
        main(HERE)
        tutorial(HERE.parents[1] / "examples/tutorial")
