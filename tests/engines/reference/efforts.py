"""Judges a robot on recorded efforts, by MuJoCo's inverse dynamics."""

import mujoco
import numpy as np
from scipy.signal import butter, sosfiltfilt

from reference.recording import Array, Recording
from reference.robot import Robot

# rad/s. Coulomb friction is rounded off below this speed.
FRICTION_SPEED = 0.01
# The filter's ends are not to be trusted, for this many of its periods.
EDGE_PERIODS = 2


def inverse_dynamics(robot: Robot, position: Array, velocity: Array, acceleration: Array) -> Array:
    """What the actuators apply, with armature, springs and friction."""
    model, data = robot.model, mujoco.MjData(robot.model)
    effort = np.zeros(position.shape)
    for row, q, v, a in zip(effort, position, velocity, acceleration, strict=True):
        data.qpos[:], data.qvel[:], data.qacc[:] = q, v, a
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(model, data)
        mujoco.mj_rne(model, data, 1, row)
    effort += model.dof_armature * acceleration + model.dof_damping * velocity
    effort += model.jnt_stiffness * (position - model.qpos_spring)
    return np.array(effort + model.dof_frictionloss * np.tanh(velocity / FRICTION_SPEED))


def filtered(recording: Recording, cutoff: float) -> tuple[Array, Array, Array, Array]:
    """Position, velocity, acceleration and effort, through a zero-phase Butterworth filter of
    fourth order at `cutoff` Hz."""
    interval = float(np.median(np.diff(recording.time)))
    sections = butter(4, cutoff, fs=1 / interval, output="sos")

    def smooth(signal: Array) -> Array:
        return np.array(sosfiltfilt(sections, signal, axis=0))

    position = smooth(recording.position)
    measured = not np.isnan(recording.velocity).any()
    velocity = smooth(recording.velocity) if measured else np.gradient(position, interval, axis=0)
    acceleration = np.gradient(velocity, interval, axis=0)
    edge = round(EDGE_PERIODS / cutoff / interval)
    inner = slice(edge, -edge)
    return position[inner], velocity[inner], acceleration[inner], smooth(recording.effort)[inner]


def effort_rmse(robot: Robot, recording: Recording, cutoff: float) -> float:
    *motion, effort = filtered(recording.select(robot.joints), cutoff)
    return float(np.sqrt(np.mean((inverse_dynamics(robot, *motion) - effort) ** 2)))
