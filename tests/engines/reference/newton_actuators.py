"""Runs Newton's own code for `NewtonActuator` prims, which MuJoCo does not know."""

import numpy as np

from reference.recording import Array
from reference.robot import Robot


class NewtonActuators:
    """Holds the delay buffers and integrators of one replay."""

    def __init__(self, robot: Robot) -> None:
        self._dofs = list(robot.newton_dofs)
        self._timestep = robot.model.opt.timestep
        self._actuators = robot.newton_model.actuators
        self._state = robot.newton_model.state()
        self._control = robot.newton_model.control()
        self._supplies = getattr(robot.newton_model, "power_supplies", [])
        parts = [*self._actuators, *self._supplies]
        self._memory = [part.state() for part in parts]
        self._next_memory = [part.state() for part in parts]

    def step(self, position: Array, velocity: Array, command: Array) -> Array:
        """The effort to apply during this step."""
        if not self._actuators:
            return np.zeros(len(self._dofs))
        # On the CPU, `numpy()` is a view of Warp's memory.
        self._state.joint_q.numpy()[self._dofs] = position
        self._state.joint_qd.numpy()[self._dofs] = velocity
        self._control.joint_target_q.numpy()[self._dofs] = command
        self._control.joint_f.zero_()
        memories = zip(self._memory, self._next_memory, strict=True)
        for actuator in self._actuators:
            actuator.step(self._state, self._control, *next(memories), self._timestep)
        for supply in self._supplies:
            supply.step(self._control, *next(memories), self._timestep)
        self._memory, self._next_memory = self._next_memory, self._memory
        return np.array(self._control.joint_f.numpy()[self._dofs], dtype=float)
