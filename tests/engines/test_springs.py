"""Layers with a spring and firmer sticking, as Newton and MuJoCo's own loader replay them."""

import numpy as np
import pytest

from reference.authoring import Tree
from reference.compare import compare, exercise
from reference.newton_import import import_robot
from test_mujoco_loader import commands_for, loader_replay, servo_tree

DRAWS = (
    *("--add", "joint_spring.stiffness=20:40"),
    *("--add", "joint_spring.rest=0.1:0.2"),
    *("--scale", "joint_friction_creep=0.02:0.1"),
)


def drawn_layer(usdtune, stage, folder, engine):
    options = ("--engine", engine, "--count", 1, "--out", folder)
    usdtune("randomize", "--stage", stage, *DRAWS, *options)
    return folder / "sample_0000.usda"


@pytest.mark.parametrize("angle", ["degree", "radian"])
def test_newton_replays_the_layer_as_we_do(usdtune, tmp_path, angle):
    tree = Tree("RPR", seed=3)
    tree.scene.set({"uniform token mjc:compiler:angle": f'"{angle}"'}, "MjcSceneAPI")
    stage = tree.write(tmp_path / "tree.usda")
    layer = drawn_layer(usdtune, stage, tmp_path / "drawn", "newton")
    before, robot = import_robot(stage).model, import_robot(layer)
    assert np.all((robot.model.qpos_spring >= 0.1) & (robot.model.qpos_spring <= 0.2))
    assert np.all(robot.model.dof_solimp[:, 0] > before.dof_solimp[:, 0])
    for name in ("dof_armature", "dof_damping", "dof_frictionloss", "jnt_solref"):
        assert np.array_equal(getattr(robot.model, name), getattr(before, name)), name
    assert compare(usdtune, layer, robot, exercise(robot, 0.3), tmp_path).error < 1e-4


def test_mujoco_replays_the_layer_as_we_do(usdtune, tmp_path):
    tree, joints = servo_tree()
    stage, commands = tree.write(tmp_path / "tree.usda"), commands_for(joints, tmp_path)
    layer = drawn_layer(usdtune, stage, tmp_path / "drawn", "mujoco")
    theirs = loader_replay(layer, commands, tmp_path)
    ours, untouched = (
        usdtune.simulate(own, commands, "--engine", "mujoco") for own in (layer, stage)
    )
    assert np.abs(theirs.position_error(untouched)).max() > 1e-2
    assert np.abs(theirs.position_error(ours)).max() < 1e-5
