"""The reference itself: where it departs from Newton and MuJoCo, and that nothing else does."""

import subprocess
import sys

import mujoco
import numpy as np
import pytest
from newton.solvers import SolverMuJoCo

from reference.authoring import Tree
from reference.binary import CHECKOUT
from reference.compare import exercise
from reference.newton_import import import_robot
from reference.recording import Recording
from reference.replay import replay, step_commands


def stepped_by_newton(robot, commands):
    """Positions at each step, from Newton's solver with nothing changed."""
    model, timestep, dofs = robot.newton_model, robot.model.opt.timestep, list(robot.newton_dofs)
    solver = SolverMuJoCo(model, use_mujoco_cpu=True, disable_contacts=True)
    state, following, control = model.state(), model.state(), model.control()
    state.joint_q.numpy()[dofs] = commands.position[0]
    positions = []
    for command in step_commands(commands, timestep):
        positions.append(state.joint_q.numpy()[dofs])
        control.joint_target_q.numpy()[dofs] = command
        solver.step(state, following, control, None, timestep)
        state, following = following, state
    return np.array(positions)


def test_the_replay_is_newtons_own_while_nothing_saturates(tmp_path):
    tree = Tree("RPRR", seed=1)
    tree.joints[0].set({"float physics:lowerLimit": -1, "float physics:upperLimit": 1})
    robot = import_robot(tree.write(tmp_path / "tree.usda"))
    commands = exercise(robot, 0.04)
    ours = replay(robot, commands)
    assert ours.beyond_limit.any()
    assert not ours.saturated.any()
    theirs = stepped_by_newton(robot, commands)[::5]
    np.testing.assert_allclose(ours.recording.position, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("joint_cap", "actuator_cap", "implicit_damping"),
    [("", 'forcerange="-2 2"', 0), ('actuatorfrcrange="-2 2"', "", 30)],
    ids=["forcerange", "actuatorfrcrange"],
)
def test_only_forcerange_takes_damping_out_of_the_step(joint_cap, actuator_cap, implicit_damping):
    """Why the import moves the cap. When this fails, MuJoCo has changed and the move can go."""
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option integrator="implicitfast" timestep="0.01"/>
          <worldbody><body>
            <joint name="j" {joint_cap}/>
            <inertial pos="0 0 0" mass="1" diaginertia="0.5 0.5 0.5"/>
          </body></worldbody>
          <actuator><position joint="j" kp="100" kv="30" {actuator_cap}/></actuator>
        </mujoco>""")
    state = mujoco.MjData(model)
    state.ctrl[0] = 1
    mujoco.mj_step(model, state)
    assert state.qvel[0] == pytest.approx(0.01 * 2 / (0.5 + 0.01 * implicit_damping))


def test_the_demo_recordings_are_what_their_script_makes(tmp_path):
    demo = CHECKOUT / "usd-fixtures/demo"
    subprocess.run([sys.executable, demo / "record.py", tmp_path], check=True)
    assert (tmp_path / "truth.json").read_text() == (demo / "truth.json").read_text()
    for name in ("train.csv", "holdout.csv"):
        made, kept = Recording.read(tmp_path / name), Recording.read(demo / name)
        # One unit of the last digit kept, which another processor may round the other way.
        assert np.abs(made.position_error(kept)).max() < 1.5e-5
