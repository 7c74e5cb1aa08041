"""A simulated Unitree G1 under whole commands: clamped, or hanging from two ropes."""

import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import mujoco
import numpy as np
from newton.solvers import SolverMuJoCo
from scipy.spatial.transform import Rotation

from reference.motion import sample_times
from reference.newton_import import import_robot, newton_builder, open_stage
from reference.recording import Array
from reference.robot import PASSIVE_FIELDS
from reference.whole_command import Columns, Servos, joint_columns, tracking

STAGE = "robots/mjc_g1/g1.usda"
RATE = 500
# Where the ropes hold a link, m in its frame: for the torso, at the shoulders.
HOOKS = np.array([[0, 0.12, 0.33], [0, -0.12, 0.33]])
ROPE_LENGTH, ROPE_STIFFNESS, ROPE_DAMPING = 0.8, 2e4, 200
# rad/s about the vertical and m/s forward, at the start.
SHOVE = (0.3, 0.5)
# Deviations of white noise, and of the bias of a gyroscope and an accelerometer. SI units.
NOISE = {"position": 1e-4, "velocity": 5e-3, "q": 2e-3, "w": 5e-3, "a": 0.05, "place": 2e-4}
BIAS = {"w": 2e-3, "a": 0.02}


@cache
def _floating_model(stage: Path) -> mujoco.MjModel:
    builder, _ = newton_builder(open_stage(stage), floating=True)
    source = builder.finalize(device="cpu")
    return SolverMuJoCo(source, use_mujoco_cpu=True, disable_contacts=True).mj_model


@dataclass(frozen=True)
class Run:
    time: Array
    joints: Columns
    # The pelvis's pose, gyroscope and accelerometer, under the native CSV's names.
    pelvis: Columns
    # The most that the pelvis leans, rad.
    swing: float

    def sensed(self, *parts: str) -> Columns:
        return self.joints | {f"pelvis.{part}": self.pelvis[part] for part in parts}


class G1:
    """Its friction, viscous friction and armature are drawn around the asset's."""

    def __init__(self, data: Path) -> None:
        self.stage = data / STAGE
        self.robot = import_robot(self.stage)
        random, model = np.random.default_rng(0), self.robot.model
        self._strength = model.actuator_ctrlrange[
            [self.robot.joint_actuators[joint] for joint in range(model.nv)], 1
        ]
        size = np.sqrt(self._strength / 40)
        usual = {"joint_friction": 0.5, "joint_viscous_friction": 0.3, "joint_armature": 0.03}
        self.truth = {
            name: value * size * random.uniform(0.6, 1.6, model.nv) for name, value in usual.items()
        }

    def run(self, seconds: float, seed: int, held_by: str | None = None) -> Run:
        """Ropes hold the link `held_by`. Without one the pelvis is clamped."""
        robot, count = self.robot, self.robot.model.nv
        model = copy.copy(_floating_model(self.stage) if held_by else robot.model)
        model.opt.timestep = 1 / RATE
        for name, values in self.truth.items():
            getattr(model, PASSIVE_FIELDS[name])[-count:] = values
        model.actuator_forcelimited[:] = True
        model.actuator_forcerange[:] = model.actuator_ctrlrange
        mujoco.mj_setConst(model, mujoco.MjData(model))

        time = sample_times(seconds, RATE)
        low, high = robot.model.jnt_range.T
        reach = np.minimum(0.3, 0.25 * (high - low))
        center = np.clip(0, low + 1.6 * reach, high - 1.6 * reach)
        gains = 1.5 * self._strength, 0.04 * self._strength
        commands = tracking(time, center, reach, gains, seed)
        servos = Servos(model)
        model, data = servos.model, mujoco.MjData(servos.model)
        data.qpos[-count:] = center
        ropes = _Ropes(model, data, held_by) if held_by else None

        rows = []
        for row in range(len(time)):
            state = np.concatenate([data.qpos[-count:], data.qvel[-count:]])
            data.qfrc_applied[:] = 0
            servos.send(data, commands, row)
            if ropes:
                ropes.pull()
            mujoco.mj_step(model, data)
            rows.append(np.concatenate([state, _pelvis(model, data)]))
        position, velocity, place, turn, spin, force = np.split(
            np.array(rows), np.cumsum([count, count, 3, 4, 3]), axis=1
        )

        random = np.random.default_rng(seed)

        def error(name: str, shape: tuple[int, ...]) -> Array:
            bias = random.normal(0, BIAS.get(name, 0), shape[1])
            return random.normal(0, NOISE[name], shape) + bias

        attitude = Rotation.from_quat(turn, scalar_first=True)
        sensed = [
            place + error("place", place.shape),
            (attitude * Rotation.from_rotvec(error("q", place.shape))).as_quat(),
            spin + error("w", spin.shape),
            force + error("a", force.shape),
        ]
        parts = ["x", "y", "z", "qx", "qy", "qz", "qw", "wx", "wy", "wz", "ax", "ay", "az"]
        measured = joint_columns(
            robot.joints,
            position=position + error("position", position.shape),
            velocity=velocity + error("velocity", velocity.shape),
        )
        return Run(
            time,
            measured | commands.columns(robot.joints),
            dict(zip(parts, np.hstack(sensed).T, strict=True)),
            float(np.arccos(attitude.apply([0, 0, 1])[:, 2].min().clip(max=1))),
        )


class _Ropes:
    """Stiff springs that only pull, from above a link's first pose."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, link: str) -> None:
        self._model, self._data = model, data
        names = [model.body(body).name for body in range(model.nbody)]
        self._link = next(body for body, name in enumerate(names) if name.endswith(link))
        sag = 9.81 * model.body_mass.sum() / (2 * ROPE_STIFFNESS)
        self._anchors = self._hooks() + np.array([0, 0, ROPE_LENGTH + sag])
        data.qvel[5], data.qvel[0] = SHOVE

    def _hooks(self) -> Array:
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)
        frame = self._data.xmat[self._link].reshape(3, 3)
        return np.array(self._data.xpos[self._link] + HOOKS @ frame.T)

    def pull(self) -> None:
        jacobian = np.zeros((3, self._model.nv))
        for hook, anchor in zip(self._hooks(), self._anchors, strict=True):
            mujoco.mj_jac(self._model, self._data, jacobian, None, hook, self._link)
            length = np.linalg.norm(anchor - hook)
            along = (anchor - hook) / length @ jacobian
            stretch = ROPE_STIFFNESS * (length - ROPE_LENGTH)
            tension = stretch - ROPE_DAMPING * along @ self._data.qvel
            self._data.qfrc_applied += max(tension, 0) * along


def _pelvis(model: mujoco.MjModel, data: mujoco.MjData) -> Array:
    """Pose, gyroscope and accelerometer as the last step found them, as MuJoCo's sensors read."""
    velocity, acceleration = np.zeros(6), np.zeros(6)
    mujoco.mj_rnePostConstraint(model, data)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, 1, velocity, True)
    mujoco.mj_objectAcceleration(model, data, mujoco.mjtObj.mjOBJ_XBODY, 1, acceleration, True)
    return np.concatenate([data.xpos[1], data.xquat[1], velocity[:3], acceleration[3:]])
