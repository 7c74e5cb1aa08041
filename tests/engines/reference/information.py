"""Cramér-Rao bounds of closed-loop motion, from finite differences of MuJoCo's rollouts."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco import rollout
from scipy.spatial.transform import Rotation

from reference.panda import POSITION_NOISE, VELOCITY_NOISE
from reference.recording import Array
from reference.replay import controls
from reference.robot import PASSIVE_FIELDS, Robot

# A share of each parameter's size.
NUDGE = 1e-5
# Steps in which a robot sags to where its gains hold it.
SETTLING = 500
TENSOR_ENTRIES = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))


@dataclass(frozen=True)
class Motion:
    """A row per step and a column per joint."""

    position: Array
    velocity: Array


def play(robot: Robot, models: Sequence[mujoco.MjModel], commands: Array) -> list[Motion]:
    """Each model's motion under one command per step, from rest at the first."""
    size = robot.model.nv
    held = np.vstack([np.tile(commands[0], (SETTLING, 1)), commands])
    start = np.concatenate([[0], commands[0], np.zeros(size)])
    data = mujoco.MjData(robot.model)
    states, _ = rollout.rollout(list(models), data, start[None], controls(robot, held)[None])
    return [
        Motion(s[SETTLING - 1 : -1, 1 : 1 + size], s[SETTLING - 1 : -1, 1 + size :]) for s in states
    ]


def servo_efforts(robot: Robot, commands: Array, motion: Motion) -> Array:
    """What the gains ask for, before any clamp."""
    stiffness, damping = (robot.values(name) for name in ("joint_stiffness", "joint_damping"))
    return np.array(stiffness * (commands - motion.position) - damping * motion.velocity)


def finished(model: mujoco.MjModel) -> mujoco.MjModel:
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def nudged_joints(robot: Robot) -> list[mujoco.MjModel]:
    """The robot, and then one for each joint's friction, damping, armature and stiffness."""
    models = [copy.copy(robot.model)]
    for joint, actuator in robot.joint_actuators.items():
        for field in PASSIVE_FIELDS.values():
            models.append(copy.copy(robot.model))
            getattr(models[-1], field)[joint] *= 1 + NUDGE
        models.append(copy.copy(robot.model))
        models[-1].actuator_gainprm[actuator, 0] *= 1 + NUDGE
        models[-1].actuator_biasprm[actuator, 1] *= 1 + NUDGE
    return [finished(model) for model in models]


def nudged_links(robot: Robot) -> list[mujoco.MjModel]:
    """The robot, and then one for each of the ten inertial values of each link on a joint."""
    base = copy.copy(robot.model)
    # MuJoCo skips the centre and the axes of a body that it compiled without any.
    base.body_sameframe[:] = 0
    models = [base]
    for body in base.jnt_bodyid:
        moments, mass = base.body_inertia[body], base.body_mass[body]
        models.append(copy.copy(base))
        models[-1].body_mass[body] *= 1 + NUDGE
        for axis in range(3):
            models.append(copy.copy(base))
            models[-1].body_ipos[body, axis] += NUDGE * np.sqrt(moments.sum() / (2 * mass))
        axes = Rotation.from_quat(base.body_iquat[body], scalar_first=True).as_matrix()
        for row, column in TENSOR_ENTRIES:
            tensor = axes @ np.diag(moments) @ axes.T
            tensor[row, column] += NUDGE * moments.mean()
            tensor[column, row] = tensor[row, column]
            values, vectors = np.linalg.eigh(tensor)
            turn = Rotation.from_matrix(vectors * np.sign(np.linalg.det(vectors)))
            models.append(copy.copy(base))
            models[-1].body_inertia[body] = values
            models[-1].body_iquat[body] = turn.as_quat(scalar_first=True)
    return [finished(model) for model in models]


def information(robot: Robot, models: Sequence[mujoco.MjModel], commands: Array) -> Array:
    """Fisher's, for noisy positions and velocities at every step, per relative change."""
    signals = np.array(
        [
            np.concatenate([m.position / POSITION_NOISE, m.velocity / VELOCITY_NOISE], axis=None)
            for m in play(robot, models, commands)
        ]
    )
    slopes = (signals[1:] - signals[0]) / NUDGE
    return np.array(slopes @ slopes.T)


def expected_errors(informations: Sequence[Array], rank: int) -> Array:
    """The root mean square of the bound, over the `rank` combinations that motion can tell."""
    basis = np.linalg.eigh(np.sum(informations, axis=0))[1][:, -rank:]
    bounds = (np.linalg.inv(basis.T @ own @ basis) for own in informations)
    return np.sqrt([np.trace(bound) / rank for bound in bounds])
