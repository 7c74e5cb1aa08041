"""The reference itself: it moves as Newton does, and it made the demo's recordings."""

import subprocess
import sys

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


@pytest.mark.parametrize(("reach", "saturates"), [(0.04, False), (0.5, True)])
def test_the_replay_is_newtons_own(tmp_path, reach, saturates):
    tree = Tree("RPRR", seed=1)
    tree.joints[0].set({"float physics:lowerLimit": -1, "float physics:upperLimit": 1})
    robot = import_robot(tree.write(tmp_path / "tree.usda"))
    commands = exercise(robot, reach)
    ours = replay(robot, commands)
    assert ours.beyond_limit.any()
    assert ours.saturated.any() == saturates
    theirs = stepped_by_newton(robot, commands)[::5]
    np.testing.assert_allclose(ours.recording.position, theirs, rtol=0, atol=1e-5)


def test_the_demo_recordings_are_what_their_script_makes(tmp_path):
    demo = CHECKOUT / "usd-fixtures/demo"
    subprocess.run([sys.executable, demo / "record.py", tmp_path], check=True)
    assert (tmp_path / "truth.json").read_text() == (demo / "truth.json").read_text()
    for name in ("train.csv", "holdout.csv"):
        made, kept = Recording.read(tmp_path / name), Recording.read(demo / name)
        # One unit of the last digit kept, which another processor may round the other way.
        assert np.abs(made.position_error(kept)).max() < 1.5e-5
