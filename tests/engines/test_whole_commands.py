"""Velocity targets, feedforward efforts and changing gains, against MuJoCo and Newton."""

from dataclasses import replace

import newton
import numpy as np
import pytest
from newton.solvers import SolverMuJoCo

from reference.authoring import Tree, servo
from reference.motion import jumps, sample_times
from reference.newton_import import import_robot, open_stage
from reference.recording import Recording
from reference.whole_command import (
    joint_columns,
    stepped_by_actuators,
    stepped_by_mujoco,
    tracking,
    write_columns,
)

TIME = sample_times(3, 500)


def rough_commands(count, seed=0):
    """With jumps that saturate, and a tenth of a second with the torque off."""
    ones = np.ones(count)
    commands = tracking(TIME, 0 * ones, 0.2 * ones, (150 * ones, 5 * ones), seed)
    is_on = (np.abs(TIME - 1.5) > 0.05)[:, None]
    return replace(
        commands,
        command=commands.command + 0.15 * jumps(TIME, count, 0.7, seed),
        effort_command=3 * commands.effort_command * is_on,
        kp=commands.kp * is_on,
        kd=commands.kd * is_on,
    )


def error_of_simulate(usdtune, stage, robot, columns, theirs, *options):
    rest = joint_columns(robot.joints, position=0 * theirs, velocity=0 * theirs)
    path = write_columns(stage.with_suffix(".csv"), TIME, rest | columns)
    done = usdtune("simulate", "--stage", stage, "--telemetry", path, *options)
    assert np.ptp(theirs, axis=0).min() > 0.01
    assert set(columns) <= set(done.stdout.partition("\n")[0].split(","))
    return np.abs(Recording.parse(done.stdout).select(robot.joints).position - theirs).max()


@pytest.mark.parametrize("seed", range(3))
def test_drives_cap_their_own_effort_and_not_the_joint_force(usdtune, tmp_path, seed):
    stage = Tree("RRPRR", seed).write(tmp_path / "tree.usda")
    robot, commands = import_robot(stage), rough_commands(5, seed)
    theirs, capped = stepped_by_mujoco(robot, commands, caps_sum=False)
    assert capped > 0.002
    assert error_of_simulate(usdtune, stage, robot, commands.columns(robot.joints), theirs) < 1e-5


def test_servos_in_mujoco_cap_the_sum(usdtune, tmp_path):
    tree = Tree("RRR", seed=1)
    for joint in tree.joints:
        tree.add("MjcActuator", servo(joint.without_drive().target, 100, 4, 15))
    stage = tree.write(tmp_path / "tree.usda")
    robot, commands = import_robot(stage), rough_commands(3)
    theirs, capped = stepped_by_mujoco(robot, commands, caps_sum=True)
    assert capped > 0.01
    columns = commands.columns(robot.joints)
    assert error_of_simulate(usdtune, stage, robot, columns, theirs, "--engine", "mujoco") < 1e-5


def test_position_velocity_and_effort_control_side_by_side(usdtune, tmp_path):
    stage = Tree("RRR", seed=2).write(tmp_path / "tree.usda")
    robot, commands = import_robot(stage), rough_commands(3)
    ones = np.ones_like(commands.kp)
    equivalent = replace(
        commands,
        velocity_command=commands.velocity_command * [0, 1, 0],
        effort_command=commands.effort_command * [0, 0, 1],
        kp=ones * robot.values("joint_stiffness") * [1, 0, 0],
        kd=ones * robot.values("joint_damping") * [1, 1, 0],
    )
    theirs, _ = stepped_by_mujoco(robot, equivalent, caps_sum=False)
    signals = ("command", "velocity_command", "effort_command")
    names = [f"{joint}.{signal}" for joint, signal in zip(robot.joints, signals, strict=True)]
    columns = {name: equivalent.columns(robot.joints)[name] for name in names}
    assert error_of_simulate(usdtune, stage, robot, columns, theirs) < 1e-5


def test_newtons_own_solver_with_velocity_targets_and_joint_forces(usdtune, tmp_path):
    tree = Tree("RPRR", seed=1)
    for joint in tree.joints:
        joint.drop("drive:angular:physics:maxForce").drop("drive:linear:physics:maxForce")
    stage = tree.write(tmp_path / "tree.usda")
    robot, commands = import_robot(stage), rough_commands(4)
    builder = newton.ModelBuilder()
    SolverMuJoCo.register_custom_attributes(builder)
    builder.add_usd(open_stage(stage), force_position_velocity_actuation=True)
    model, dofs = builder.finalize(device="cpu"), list(robot.newton_dofs)
    solver = SolverMuJoCo(model, use_mujoco_cpu=True, disable_contacts=True)
    state, following, control, theirs = model.state(), model.state(), model.control(), []
    state.joint_q.zero_()
    for row in range(len(TIME)):
        theirs.append(state.joint_q.numpy()[dofs])
        control.joint_target_q.numpy()[dofs] = commands.command[row]
        control.joint_target_qd.numpy()[dofs] = commands.velocity_command[row]
        control.joint_f.numpy()[dofs] = commands.effort_command[row]
        solver.step(state, following, control, None, robot.model.opt.timestep)
        state, following = following, state
    columns = {
        name: own for name, own in commands.columns(robot.joints).items() if ".k" not in name
    }
    assert error_of_simulate(usdtune, stage, robot, columns, np.array(theirs)) < 1e-5


@pytest.mark.parametrize("delay", [1, 7])
def test_newton_actuators_delay_and_clamp_the_whole_command(usdtune, tmp_path, delay):
    tree = Tree("RRR", seed=1, branching=False)
    parts = {
        "NewtonPDControlAPI": {"float newton:kp": 120, "float newton:kd": 6},
        "NewtonActuatorDelayAPI": {"int newton:delaySteps": delay},
        "NewtonMaxEffortClampingAPI": {"float newton:maxEffort": 16},
        "NewtonDCMotorClampingAPI": {
            "float newton:saturationEffort": 25,
            "float newton:velocityLimit": 6,
            "float newton:maxMotorEffort": 18,
        },
    }
    for joint in tree.joints:
        actuator = tree.add("NewtonActuator", {"rel newton:targets": joint.without_drive().target})
        for schema, properties in parts.items():
            actuator.set(properties, schema)
    stage = tree.write(tmp_path / "tree.usda")
    robot, commands = import_robot(stage), rough_commands(3)
    theirs = stepped_by_actuators(robot, commands)
    assert error_of_simulate(usdtune, stage, robot, commands.columns(robot.joints), theirs) < 1e-5
