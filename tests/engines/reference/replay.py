"""Steps MuJoCo through a recording's commands."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from reference.newton_actuators import NewtonActuators
from reference.recording import Array, Recording
from reference.robot import Robot

# A row this share of a step late still counts as on time, so rounded times do not delay it.
CLOCK_SLACK = 1e-3

# From one step's positions, velocities and commands to its explicit efforts.
Controller = Callable[[Array, Array, Array], Array]


@dataclass(frozen=True)
class Replay:
    recording: Recording
    # For each joint, the share of steps in which its MuJoCo actuator was at a force limit.
    saturated: Array
    # For each joint, the share of steps that began beyond one of its limits.
    beyond_limit: Array


def step_times(time: Array, timestep: float) -> Array:
    """From the first sample until the last is covered."""
    steps = math.ceil((time[-1] - time[0]) / timestep - CLOCK_SLACK)
    return np.array(time[0] + timestep * np.arange(steps + 1))


def step_commands(recording: Recording, timestep: float) -> Array:
    """The command in force at the start of each step."""
    starts = step_times(recording.time, timestep) + CLOCK_SLACK * timestep
    rows = np.searchsorted(recording.time, starts, side="right") - 1
    return np.nan_to_num(recording.command[rows])


def controls(robot: Robot, commands: Array) -> Array:
    """MuJoCo's `ctrl` for rows of joint commands: efforts for a motor, positions for a servo."""
    model = robot.model
    ctrl = np.zeros((len(commands), model.nu))
    for actuator, target in enumerate(model.actuator_trnid[:, 0]):
        if model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_TENDON:
            terms = model.tendon_adr[target] + np.arange(model.tendon_num[target])
            ctrl[:, actuator] = commands[:, model.wrap_objid[terms]] @ model.wrap_prm[terms]
        else:
            ctrl[:, actuator] = commands[:, target]
        if stiffness := -model.actuator_biasprm[actuator, 1]:
            gear, gain = model.actuator_gear[actuator, 0], model.actuator_gainprm[actuator, 0]
            ctrl[:, actuator] *= gear * stiffness / gain
    return ctrl


def replay(robot: Robot, recording: Recording, controller: Controller | None = None) -> Replay:
    """Runs freely from the first sample, and interpolates the steps at the sample times.

    `controller` takes the place of the asset's `NewtonActuator` prims.
    """
    recording = recording.select(robot.joints)
    model, data = robot.model, mujoco.MjData(robot.model)
    data.qpos[:] = recording.position[0]
    data.qvel[:] = np.nan_to_num(recording.velocity[0])
    # A servo's lag starts at zero, so it is reset to the pose, as the manual says.
    lags = (model.actuator_actadr >= 0) & (model.actuator_biasprm[:, 1] != 0)
    data.act[model.actuator_actadr[lags]] = controls(robot, recording.position[:1])[0, lags]
    controller = controller or NewtonActuators(robot).step
    commands = step_commands(recording, model.opt.timestep)
    position, velocity, effort = (np.zeros_like(commands) for _ in range(3))
    force, joint_force = np.zeros((len(commands), model.nu)), np.zeros_like(commands)
    for step, ctrl in enumerate(controls(robot, commands)):
        position[step], velocity[step] = data.qpos, data.qvel
        data.ctrl[:] = ctrl
        data.qfrc_applied[:] = controller(data.qpos, data.qvel, commands[step])
        mujoco.mj_step(model, data)
        effort[step] = data.qfrc_actuator + data.qfrc_applied
        force[step], joint_force[step] = data.actuator_force, data.qfrc_actuator
    # MuJoCo resets a diverged state and carries on.
    if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
        raise FloatingPointError("MuJoCo's replay diverged")

    times = step_times(recording.time, model.opt.timestep)

    def sampled(signal: Array) -> Array:
        return np.column_stack([np.interp(recording.time, times, column) for column in signal.T])

    saturated = _share_outside(joint_force, model.jnt_actfrcrange) * model.jnt_actfrclimited
    at_cap = _share_outside(force, model.actuator_forcerange) * model.actuator_forcelimited
    for joint, actuator in robot.joint_actuators.items():
        saturated[joint] = max(saturated[joint], at_cap[actuator])
    return Replay(
        replace(
            recording,
            position=sampled(position),
            velocity=sampled(velocity),
            effort=sampled(effort),
        ),
        saturated,
        beyond_limit=_share_outside(position, model.jnt_range) * model.jnt_limited,
    )


def _share_outside(values: Array, ranges: Array) -> Array:
    return np.array(((values <= ranges[:, 0]) | (values >= ranges[:, 1])).mean(axis=0))
