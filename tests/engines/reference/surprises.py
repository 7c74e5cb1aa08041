"""A Panda that differs from its asset in one way that a fit is not told of."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from reference import panda
from reference.motion import from_rest, multisine, sample_times
from reference.recording import Array, Recording
from reference.replay import replay
from reference.robot import Robot

RATE = 500
BACKLASH = np.radians(1)


@dataclass(frozen=True)
class Surprise:
    """`play` gives what the real robot does under some commands."""

    play: Callable[[Robot, Recording], Recording]
    # The authored gains, over the real ones.
    gain_factor: float = 1
    # The asset's stiffnesses are a data sheet's, some 20% off.
    rough_gains: bool = False
    # Words that the fit's findings or chosen terms must have, to have named it.
    named: str = ""

    def authored(self) -> dict[str, Array]:
        values = {name: np.array(own) for name, own in panda.START.items()}
        if not self.rough_gains:
            values["joint_stiffness"] = self.gain_factor * np.array(panda.TRUTH["joint_stiffness"])
        return values | {"joint_damping": self.gain_factor * np.array(panda.DRIVE_DAMPING)}

    def record(self, robot: Robot, seconds: float, seed: int) -> Recording:
        time = sample_times(seconds, RATE)
        motion = panda.HOME + 0.6 * multisine(time, 7, (0.2, 0.5, 1.1, 2.3, 4.1), seed)
        played = self.play(robot.copy(), from_rest(robot.joints, time, panda.HOME, motion))
        return played.as_measured(panda.POSITION_NOISE, panda.VELOCITY_NOISE, seed)


def plain(robot: Robot, commands: Recording) -> Recording:
    return replay(robot, commands).recording


def delayed(robot: Robot, commands: Recording) -> Recording:
    rows = np.maximum(np.arange(len(commands.time)) - round(0.01 * RATE), 0)
    late = plain(robot, replace(commands, command=commands.command[rows]))
    return replace(late, command=commands.command)


def with_masses(factors: Array) -> Callable[[Robot, Recording], Recording]:
    def play(robot: Robot, commands: Recording) -> Recording:
        model, links = robot.model, robot.model.jnt_bodyid
        model.body_mass[links] *= factors
        model.body_inertia[links] *= factors[:, None]
        mujoco.mj_setConst(model, mujoco.MjData(model))
        return plain(robot, commands)

    return play


def with_payload(robot: Robot, commands: Recording) -> Recording:
    """One kilogram, 20 cm out along the last link."""
    model, link = robot.model, robot.model.jnt_bodyid[-1]
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, model.body_iquat[link])
    tensor = axes.reshape(3, 3) * model.body_inertia[link] @ axes.reshape(3, 3).T
    mass, apart = model.body_mass[link], np.array([0, 0, 0.2]) - model.body_ipos[link]
    tensor += mass / (mass + 1) * (apart @ apart * np.eye(3) - np.outer(apart, apart))
    moments, principal = np.linalg.eigh(tensor)
    mujoco.mju_mat2Quat(model.body_iquat[link], (principal * np.linalg.det(principal)).ravel())
    model.body_inertia[link], model.body_mass[link] = moments, mass + 1
    model.body_ipos[link] += apart / (mass + 1)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return plain(robot, commands)


def with_offsets(robot: Robot, commands: Recording) -> Recording:
    offsets = 0.02 * np.array([1, -1, 1, 1, -1, 1, -1])
    true = plain(robot, commands)
    return replace(true, position=true.position + offsets, command=true.command + offsets)


def tilted(robot: Robot, commands: Recording) -> Recording:
    angle = np.radians(3)
    robot.model.opt.gravity[:] = 9.81 * np.array([np.sin(angle), 0, -np.cos(angle)])
    return plain(robot, commands)


def with_spring(robot: Robot, commands: Recording) -> Recording:
    robot.model.jnt_stiffness[1], robot.model.qpos_spring[1] = 40, -0.5
    return plain(robot, commands)


def with_filtered_velocity(robot: Robot, commands: Recording) -> Recording:
    """Through a first-order filter of 20 ms."""
    true = plain(robot, commands)
    velocity = true.velocity.copy()
    for row in range(1, len(velocity)):
        velocity[row] += (velocity[row - 1] - velocity[row]) * np.exp(-1 / (0.02 * RATE))
    return replace(true, velocity=velocity)


def with_slow_clock(robot: Robot, commands: Recording) -> Recording:
    true = plain(robot, commands)
    return replace(true, time=true.time * 0.9)


def pushed(robot: Robot, commands: Recording) -> Recording:
    """A hand holds the elbow back for a second."""
    steps = iter(range(10**9))
    push = 15.0 * np.eye(7)[3]
    return replay(robot, commands, lambda *_: push * (2 * RATE <= next(steps) < 3 * RATE)).recording


def with_encoder_play(robot: Robot, commands: Recording) -> Recording:
    """The encoders follow the joints through a loose coupling."""
    true = plain(robot, commands)
    position = true.position.copy()
    for row in range(1, len(position)):
        slack = position[row - 1] - position[row]
        position[row] += np.clip(slack, -BACKLASH / 2, BACKLASH / 2)
    is_moving = np.diff(position, axis=0, prepend=position[:1]) != 0
    return replace(true, position=position, velocity=true.velocity * is_moving)


def with_backlash(robot: Robot, commands: Recording) -> Recording:
    """Motors that are controlled on their own side drive the links through gears with play."""
    substeps, model = 10, robot.model
    stiffness, damping = robot.values("joint_stiffness"), robot.values("joint_damping")
    friction, rotor = robot.values("joint_friction"), robot.values("joint_armature")
    drag = damping + robot.values("joint_viscous_friction")
    model.opt.timestep /= substeps
    model.actuator_gainprm[:], model.actuator_biasprm[:] = 0, 0
    model.dof_frictionloss[:], model.dof_damping[:], model.dof_armature[:] = 0, 0.01, 1e-3
    data, step = mujoco.MjData(model), model.opt.timestep
    data.qpos[:] = motor = commands.position[0].copy()
    speed = np.zeros(7)
    position, velocity = np.zeros_like(commands.position), np.zeros_like(commands.position)
    for row, command in enumerate(commands.command):
        position[row], velocity[row] = data.qpos, data.qvel
        for _ in range(substeps):
            twist = motor - data.qpos - np.clip(motor - data.qpos, -BACKLASH / 2, BACKLASH / 2)
            gear = 50 * stiffness * twist + 2 * damping * (speed - data.qvel) * (twist != 0)
            data.qfrc_applied[:] = gear
            mujoco.mj_step(model, data)
            momentum = rotor * speed + step * (stiffness * (command - motor) - gear)
            momentum -= np.clip(momentum, -step * friction, step * friction)
            speed = momentum / (rotor + step * drag)
            motor += step * speed
    return replace(commands, position=position, velocity=velocity)


SCATTERED = 1 + 0.15 * np.array([1, -1, 1, 1, -1, -1, 1])
SURPRISES = {
    "nothing": Surprise(plain),
    "delay": Surprise(delayed, named="delay"),
    "backlash": Surprise(with_backlash, named="backlash"),
    "encoder_play": Surprise(with_encoder_play, named="backlash"),
    "heavier": Surprise(with_masses(np.full(7, 1.15)), named="link_mass"),
    "scattered_masses": Surprise(with_masses(SCATTERED), named="link_mass"),
    "payload": Surprise(with_payload, named="payload"),
    "offsets": Surprise(with_offsets, named="encoder_offset"),
    "soft_gains": Surprise(plain, gain_factor=50, named="gains"),
    "tilt": Surprise(tilted, named="mounting_tilt"),
    "spring": Surprise(with_spring, named="joint_spring"),
    "filtered_velocity": Surprise(with_filtered_velocity, named="filtered"),
    "slow_clock": Surprise(with_slow_clock, named="clock"),
    "push": Surprise(pushed, named="outside the model"),
    "rough_gains": Surprise(plain, rough_gains=True, named="gains"),
    "rough_gains_heavier": Surprise(with_masses(np.full(7, 1.15)), rough_gains=True),
    "rough_gains_scattered": Surprise(with_masses(SCATTERED), rough_gains=True),
    "rough_gains_payload": Surprise(with_payload, rough_gains=True),
    "rough_gains_offsets": Surprise(with_offsets, rough_gains=True),
    "rough_gains_delay": Surprise(delayed, rough_gains=True, named="delay"),
}
