"""Whole commands, kp·(q* - q) + kd·(v* - v) + feedforward, as MuJoCo and Newton apply them."""

import copy
from dataclasses import dataclass, fields
from pathlib import Path

import mujoco
import numpy as np

from reference.motion import multisine
from reference.recording import Array
from reference.robot import Robot

Columns = dict[str, Array]


@dataclass(frozen=True)
class WholeCommands:
    """Each has a row per step and a column per joint."""

    command: Array
    velocity_command: Array
    effort_command: Array
    kp: Array
    kd: Array

    def columns(self, joints: tuple[str, ...]) -> Columns:
        signals = {field.name: getattr(self, field.name) for field in fields(self)}
        return joint_columns(joints, **signals)


def joint_columns(joints: tuple[str, ...], **signals: Array) -> Columns:
    return {
        f"{joint}.{signal}": values[:, index]
        for index, joint in enumerate(joints)
        for signal, values in signals.items()
    }


def write_columns(path: Path, time: Array, columns: Columns) -> Path:
    table = np.column_stack([time, *columns.values()])
    np.savetxt(path, table, "%.17g", ",", header=",".join(["time", *columns]), comments="")
    return path


def tracking(
    time: Array, center: Array, reach: Array, gains: tuple[Array, Array], seed: int
) -> WholeCommands:
    """Multisines with their own velocities, an unrelated feedforward, and gains that step."""
    count, (kp, kd) = len(center), gains
    command = center + reach * multisine(time, count, (0.3, 0.8, 1.7, 3.1), seed)
    stage = (time - time[0]).astype(int)
    factors = np.random.default_rng(seed).uniform(0.7, 1.3, (2, stage[-1] + 1, count))[:, stage]
    return WholeCommands(
        command,
        np.gradient(command, time, axis=0),
        0.1 * kp * reach * multisine(time, count, (1.1, 2.3), seed + 100),
        kp * factors[0],
        kd * factors[1],
    )


class Servos:
    """Makes a model's actuators follow whole commands. They keep their force ranges."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.model = copy.copy(model)
        self._dofs = model.jnt_dofadr[model.actuator_trnid[:, 0]]
        self._joints = self._dofs - self._dofs.min()
        self.model.actuator_biastype[:] = mujoco.mjtBias.mjBIAS_AFFINE
        self.model.actuator_ctrllimited[:] = False
        self.model.actuator_gainprm[:, 0] = 1

    def send(
        self, data: mujoco.MjData, commands: WholeCommands, row: int, caps_sum: bool = True
    ) -> None:
        """Without `caps_sum` the feedforward is a force on the joint, as Newton's `joint_f` is."""
        kp, kd, effort = commands.kp[row], commands.kd[row], commands.effort_command[row]
        pull = kp * commands.command[row] + kd * commands.velocity_command[row]
        self.model.actuator_biasprm[:, 1:3] = -np.column_stack([kp, kd])[self._joints]
        data.ctrl[:] = (pull + caps_sum * effort)[self._joints]
        data.qfrc_applied[self._dofs] = ((not caps_sum) * effort)[self._joints]


def stepped_by_mujoco(robot: Robot, commands: WholeCommands, caps_sum: bool) -> tuple[Array, float]:
    """Positions at each step from rest at zero, and the share of forces that were capped."""
    servos = Servos(robot.model)
    data, positions, capped = mujoco.MjData(servos.model), [], []
    for row in range(len(commands.command)):
        positions.append(data.qpos.copy())
        servos.send(data, commands, row, caps_sum)
        mujoco.mj_step(servos.model, data)
        capped.append(np.abs(data.qfrc_actuator) >= robot.effort_limits)
    return np.array(positions), float(np.mean(capped))


def stepped_by_actuators(robot: Robot, commands: WholeCommands) -> Array:
    """The same under Newton's own code for `NewtonActuator` prims, which all joints must have."""
    source, dofs, data = robot.newton_model, list(robot.newton_dofs), mujoco.MjData(robot.model)
    (actuator,), state, control = source.actuators, source.state(), source.control()
    memories, positions = [actuator.state(), actuator.state()], []
    order = [dofs.index(dof) for dof in actuator.indices.numpy()]
    for row in range(len(commands.command)):
        positions.append(data.qpos.copy())
        # On the CPU, `numpy()` is a view of Warp's memory.
        state.joint_q.numpy()[dofs], state.joint_qd.numpy()[dofs] = data.qpos, data.qvel
        control.joint_target_q.numpy()[dofs] = commands.command[row]
        control.joint_target_qd.numpy()[dofs] = commands.velocity_command[row]
        control.joint_act.numpy()[dofs] = commands.effort_command[row]
        actuator.control.kp.numpy()[:] = commands.kp[row, order]
        actuator.control.kd.numpy()[:] = commands.kd[row, order]
        control.joint_f.zero_()
        actuator.step(state, control, *memories, robot.model.opt.timestep)
        memories.reverse()
        data.qfrc_applied[:] = control.joint_f.numpy()[dofs]
        mujoco.mj_step(robot.model, data)
    return np.array(positions)
