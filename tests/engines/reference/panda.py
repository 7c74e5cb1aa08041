"""A Panda whose 28 joint values are known, recorded with noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from reference.authoring import PER_DEGREE, mjc_actuators, overlay
from reference.motion import from_rest, multisine, sample_times
from reference.newton_import import import_robot
from reference.recording import Array, Recording
from reference.replay import replay
from reference.robot import Robot

TRUTH = {
    "joint_stiffness": (600.0, 550.0, 450.0, 400.0, 150.0, 100.0, 40.0),
    "joint_friction": (1.1, 1.6, 0.9, 1.3, 0.5, 0.4, 0.3),
    "joint_viscous_friction": (2.2, 3.0, 1.8, 2.4, 0.8, 0.7, 0.5),
    "joint_armature": (0.30, 0.35, 0.22, 0.26, 0.07, 0.06, 0.04),
}
# The public asset's passive values, and gains from a data sheet.
START = {
    "joint_stiffness": (500.0, 500.0, 500.0, 500.0, 120.0, 120.0, 50.0),
    "joint_friction": (0.0,) * 7,
    "joint_viscous_friction": (1.0,) * 7,
    "joint_armature": (0.1,) * 7,
}
DRIVE_DAMPING = (30.0, 30.0, 20.0, 20.0, 5.0, 4.0, 2.0)
HOME = np.array([0.0, -0.3, 0.0, -1.8, 0.0, 1.8, 0.0])
POSITION_NOISE, VELOCITY_NOISE = 1e-4, 5e-3


@dataclass(frozen=True)
class PandaCase:
    stage: Path
    true_stage: Path
    train: Path
    holdout: Path


def panda_stage(data: Path, path: Path, values: Mapping[str, Sequence[float] | Array]) -> Path:
    base = data / "robots/mjc_panda_nohand/panda_nohand.usda"
    edits: dict[str, ArrayLike] = {}
    actuators = mjc_actuators(base)
    for j, joint in enumerate(import_robot(base).joint_paths):
        actuator = actuators[joint]
        stiffness = values["joint_stiffness"][j]
        damping = values.get("joint_damping", DRIVE_DAMPING)[j]
        edits |= {
            f"{joint}.newton:friction": values["joint_friction"][j],
            f"{joint}.newton:damping": values["joint_viscous_friction"][j] * PER_DEGREE,
            f"{joint}.newton:armature": values["joint_armature"][j],
            f"{actuator}.mjc:gainPrm": [stiffness] + [0.0] * 9,
            f"{actuator}.mjc:biasPrm": [0.0, -stiffness, -damping] + [0.0] * 7,
        }
    return overlay(path, base, edits)


def record(panda: Robot, seconds: float, seed: int) -> Recording:
    """Without noise, at the rate of the steps."""
    time = sample_times(seconds, 500)
    motion = 0.6 * multisine(time, 7, (0.2, 0.5, 1.1, 2.3, 4.1), seed)
    return replay(panda, from_rest(panda.joints, time, HOME, HOME + motion)).recording


def panda_case(data: Path, folder: Path) -> PandaCase:
    """Ten seconds to train on and three to hold out."""
    true_stage = panda_stage(data, folder / "true.usda", TRUTH)
    train, holdout = (
        record(import_robot(true_stage), seconds, seed)
        .as_measured(POSITION_NOISE, VELOCITY_NOISE, seed)
        .write(folder / name, "Simulated with MuJoCo, with sensor noise.")
        for name, seconds, seed in (("train.csv", 10, 1), ("holdout.csv", 3, 2))
    )
    return PandaCase(panda_stage(data, folder / "panda.usda", START), true_stage, train, holdout)
