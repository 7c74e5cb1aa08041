"""Each peer doing its job the fastest way that it knows."""

import contextlib
import io
import time
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import pinocchio
from mujoco import rollout, sysid
from newton.solvers import SolverMuJoCo
from scipy.optimize import least_squares

from reference.efforts import FRICTION_SPEED, filtered
from reference.recording import Array, Recording
from reference.replay import controls, step_commands, step_times
from reference.robot import PASSIVE_FIELDS, Robot

# By parameter type, a value for each joint in SI units.
Values = dict[str, Array]


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The best wall time in seconds, and the last result."""
    seconds, result = [], None
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def bare_spec(robot: Robot) -> mujoco.MjSpec:
    """Bodies, joints and servos alone: placing geometry would take much of MuJoCo's step."""
    model, spec = robot.model, mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep, spec.option.gravity = model.opt.timestep, model.opt.gravity
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_CONTACT
    bodies = [spec.worldbody]
    for body in map(model.body, range(1, model.nbody)):
        placement = {name: getattr(body, name) for name in ("pos", "quat", "ipos", "iquat")}
        mass = {"mass": body.mass[0], "inertia": body.inertia, "explicitinertial": True}
        bodies.append(bodies[body.parentid[0]].add_body(**placement, **mass))
    for index, name in enumerate(robot.joints):
        joint = model.joint(index)
        added = bodies[model.jnt_bodyid[index]].add_joint(
            name=name, type=int(joint.type[0]), pos=joint.pos, axis=joint.axis, range=joint.range
        )
        added.limited = int(joint.limited[0])
        added.actfrclimited = int(model.jnt_actfrclimited[index])
        added.actfrcrange = model.jnt_actfrcrange[index]
        added.solref_limit, added.solimp_limit = model.jnt_solref[index], model.jnt_solimp[index]
    for index in range(model.nu):
        source = model.actuator(index)
        added = spec.add_actuator(name=f"servo{index}", target=robot.joints[source.trnid[0]])
        added.trntype, added.biastype = mujoco.mjtTrn.mjTRN_JOINT, int(source.biastype[0])
        for field in ("gainprm", "biasprm", "gear", "ctrlrange", "forcerange"):
            setattr(added, field, getattr(source, field))
        added.ctrllimited = int(source.ctrllimited[0])
        added.forcelimited = int(source.forcelimited[0])
    for parameter in PASSIVE_FIELDS:
        set_values(spec, parameter, robot.values(parameter))
    return spec


def set_values(spec: mujoco.MjSpec, parameter: str, values: Array) -> None:
    for joint, value in zip(spec.joints, values, strict=True):
        servo = next(servo for servo in spec.actuators if servo.target == joint.name)
        match parameter:
            case "joint_friction":
                joint.frictionloss = value
            case "joint_viscous_friction":
                joint.damping[0] = value
            case "joint_armature":
                joint.armature = value
            case "joint_stiffness":
                servo.gainprm[0], servo.biasprm[1] = value, -value
            case _:
                raise ValueError(f"no place for {parameter}")


class Rollout:
    """MuJoCo's `rollout` over a recording's commands, on one thread, with no Python in the loop."""

    def __init__(self, robot: Robot, recording: Recording) -> None:
        self.recording = recording.select(robot.joints)
        self.spec = bare_spec(robot)
        self._times = step_times(recording.time, robot.model.opt.timestep)
        self.controls = controls(robot, step_commands(self.recording, robot.model.opt.timestep))
        self.start = np.concatenate([[0], self.recording.position[0], self.recording.velocity[0]])
        self._data = mujoco.MjData(self.spec.compile())

    def model(self, values: Values) -> mujoco.MjModel:
        for parameter, row in values.items():
            set_values(self.spec, parameter, row)
        return self.spec.compile()

    def states(self, models: list[mujoco.MjModel]) -> Array:
        """Time, positions and velocities after each step of each model."""
        return np.asarray(rollout.rollout(models, self._data, self.start, self.controls[:-1])[0])

    def position_error(self, states: Array) -> Array:
        positions = np.vstack([self.start, states])[:, 1 : 1 + len(self.recording.joints)]
        sampled = [np.interp(self.recording.time, self._times, column) for column in positions.T]
        return np.asarray(np.column_stack(sampled) - self.recording.position)


def newton_seconds(robot: Robot, recording: Recording) -> float:
    """One replay through Newton's MuJoCo solver on the CPU, after its kernels are loaded."""
    model, timestep = robot.newton_model, robot.model.opt.timestep
    recording, dofs = recording.select(robot.joints), list(robot.newton_dofs)
    solver = SolverMuJoCo(model, use_mujoco_cpu=True, disable_contacts=True)
    control, commands = model.control(), step_commands(recording, timestep)[:-1]

    def run() -> None:
        state, following = model.state(), model.state()
        state.joint_q.numpy()[dofs] = recording.position[0]
        targets = control.joint_target_q.numpy()
        for command in commands:
            targets[dofs] = command
            solver.step(state, following, control, None, timestep)
            state, following = following, state

    return timed(run, repeats=2)[0]


def scipy_fit(robot: Robot, train: Recording, start: Values) -> Values:
    """SciPy's bounded least squares on the positions of one free-running MuJoCo replay."""
    engine = Rollout(robot, train)

    def named(x: Array) -> Values:
        return dict(zip(start, x.reshape(len(start), -1), strict=True))

    def residual(x: Array) -> Array:
        return engine.position_error(engine.states([engine.model(named(x))])[0]).ravel()

    first = np.concatenate(list(start.values()))
    options = {"x_scale": first, "diff_step": 1e-3, "ftol": 1e-3, "max_nfev": 20}
    return named(least_squares(residual, first, bounds=(0, np.inf), **options).x)


def sysid_fit(robot: Robot, train: Recording, start: Values) -> tuple[float, Values]:
    """The seconds of `mujoco.sysid`'s optimizer call on all cores, and what it found."""
    engine = Rollout(robot, train)
    model, train = engine.spec.compile(), engine.recording
    parameters = sysid.ParameterDict()

    def modifier(spec: mujoco.MjSpec, parameter: sysid.Parameter) -> None:
        set_values(spec, parameter.name, parameter.value)

    for name, values in start.items():
        parameters.add(sysid.Parameter(name, values, values / 100, values * 100, modifier=modifier))
    kinds = {"qpos": sysid.SignalType.MjStateQPos, "qvel": sysid.SignalType.MjStateQVel}
    observed = [(f"{joint}_{end}", kind) for end, kind in kinds.items() for joint in robot.joints]
    measured = np.hstack([train.position, train.velocity])
    sequences = sysid.ModelSequences(
        "robot",
        engine.spec,
        "train",
        engine.start,
        sysid.TimeSeries(train.time, engine.controls),
        sysid.TimeSeries.from_names(train.time, measured, model, observed),
        allow_missing_sensors=True,
    )
    residual = sysid.build_residual_fn(models_sequences=[sequences], enabled_observations=observed)
    # It logs each iteration whatever it is told.
    with contextlib.redirect_stdout(io.StringIO()):
        seconds, (found, _) = timed(lambda: sysid.optimize(parameters, residual, verbose=False))
    return seconds, {name: found[name].value for name in start}


class Regressor:
    """Pinocchio's torque regressor of a revolute chain, with friction and armature beside it."""

    def __init__(self, robot: Robot, cutoff: float) -> None:
        self._joints, self._cutoff = robot.joints, cutoff
        state = mujoco.MjData(robot.model)
        mujoco.mj_kinematics(robot.model, state)
        self._model, parent = pinocchio.Model(), pinocchio.SE3.Identity()
        for index, name in enumerate(robot.joints):
            rotation = state.xmat[robot.model.jnt_bodyid[index]].reshape(3, 3)
            frame = pinocchio.SE3(rotation, state.xanchor[index])
            joint = pinocchio.JointModelRevoluteUnaligned(robot.model.jnt_axis[index])
            self._model.addJoint(index, joint, parent.inverse() * frame, name)
            parent = frame

    def system(self, recording: Recording) -> tuple[Array, Array]:
        """The matrix and the efforts that it should give: a row per sample and joint."""
        q, v, a, effort = filtered(recording.select(self._joints), self._cutoff)
        model, data = self._model, self._model.createData()
        links = [
            pinocchio.computeJointTorqueRegressor(model, data, *sample).copy()
            for sample in zip(q, v, a, strict=True)
        ]
        joints = [x[:, :, None] * np.eye(model.nv) for x in (np.tanh(v / FRICTION_SPEED), v, a)]
        return np.concatenate([links, *joints], axis=2).reshape(effort.size, -1), effort.ravel()

    def fit(self, recording: Recording) -> Array:
        """Plain least squares, which may give impossible inertias."""
        return np.asarray(np.linalg.lstsq(*self.system(recording), rcond=1e-8)[0])
