"""A robot as MuJoCo steps it."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from reference.recording import Array

# Where MuJoCo keeps the passive parameters, under usdtune's names for them.
PASSIVE_FIELDS = {
    "joint_friction": "dof_frictionloss",
    "joint_viscous_friction": "dof_damping",
    "joint_armature": "dof_armature",
}


@dataclass(frozen=True)
class Robot:
    """Joints are in MuJoCo's order, and each has one coordinate."""

    model: mujoco.MjModel
    joints: tuple[str, ...]
    joint_paths: tuple[str, ...]
    newton_model: Any
    newton_dofs: tuple[int, ...]

    @property
    def joint_actuators(self) -> dict[int, int]:
        """The MuJoCo actuator of each joint that has one."""
        on_joint = self.model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
        return {int(self.model.actuator_trnid[a, 0]): int(a) for a in np.flatnonzero(on_joint)}

    @property
    def effort_limits(self) -> Array:
        """The most that each joint's actuator can apply, under its own cap and the joint's."""
        model = self.model
        limits = np.where(model.jnt_actfrclimited, model.jnt_actfrcrange[:, 1], np.inf)
        for joint, actuator in self.joint_actuators.items():
            if model.actuator_forcelimited[actuator]:
                own = model.actuator_forcerange[actuator] * model.actuator_gear[actuator, 0]
                limits[joint] = min(limits[joint], own.max())
        return limits

    def values(self, parameter: str) -> Array:
        """One of usdtune's parameter types for every joint, in SI units."""
        if parameter in PASSIVE_FIELDS:
            return np.array(getattr(self.model, PASSIVE_FIELDS[parameter]))
        term = {"joint_stiffness": 1, "joint_damping": 2}[parameter]
        gains = -self.model.actuator_biasprm[:, term] * self.model.actuator_gear[:, 0] ** 2
        return np.array([gains[self.joint_actuators[j]] for j in range(len(self.joints))])

    def copy(self) -> Self:
        """With a MuJoCo model that may be changed."""
        return replace(self, model=copy.copy(self.model))

    def with_timestep(self, timestep: float) -> Self:
        changed = self.copy()
        changed.model.opt.timestep = timestep
        return changed

    def with_gains(self, stiffness: ArrayLike, damping: ArrayLike) -> Self:
        """Turns every motor into a position servo that is as strong as the motor was."""
        model = copy.copy(self.model)
        kp, kd = (np.broadcast_to(gain, model.nv) for gain in (stiffness, damping))
        for joint, motor in self.joint_actuators.items():
            if model.actuator_biastype[motor] != mujoco.mjtBias.mjBIAS_NONE:
                continue
            low, high = -np.inf, np.inf
            if model.actuator_ctrllimited[motor]:
                low, high = model.actuator_ctrlrange[motor] * model.actuator_gainprm[motor, 0]
            limit_force(model, motor, low, high)
            gear_squared = model.actuator_gear[motor, 0] ** 2
            model.actuator_ctrllimited[motor] = False
            model.actuator_biastype[motor] = mujoco.mjtBias.mjBIAS_AFFINE
            model.actuator_gainprm[motor, 0] = kp[joint] / gear_squared
            model.actuator_biasprm[motor, 1:3] = -np.array([kp[joint], kd[joint]]) / gear_squared
        return replace(self, model=model)

    def mass_matrix(self, position: Array) -> Array:
        """Armature included."""
        data = mujoco.MjData(self.model)
        data.qpos[:] = position
        mujoco.mj_forward(self.model, data)
        columns = np.zeros((self.model.nv, self.model.nv))
        for column, unit in zip(columns, np.eye(self.model.nv), strict=True):
            mujoco.mj_mulM(self.model, data, column, unit)
        return columns


def limit_force(model: mujoco.MjModel, actuator: int, low: float, high: float) -> None:
    """Narrows an actuator's force range."""
    if model.actuator_forcelimited[actuator]:
        low = max(low, model.actuator_forcerange[actuator, 0])
        high = min(high, model.actuator_forcerange[actuator, 1])
    model.actuator_forcelimited[actuator] = True
    model.actuator_forcerange[actuator] = low, high
