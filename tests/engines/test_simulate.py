"""`simulate` against MuJoCo, with friction, saturation and limits."""

from dataclasses import replace

import numpy as np
import pytest

from reference.authoring import Tree, overlay
from reference.compare import compare, exercise
from reference.newton_import import import_robot

PUBLIC = {
    "panda": "robots/mjc_panda_nohand/panda_nohand.usda",
    "so101": "recordings/so101/robot/so101.usda",
    "go2": "recordings/go2/robot/go2.usda",
    "ur5e": "robots/mjc_ur5e/ur5e.usda",
}


def with_friction(base, folder):
    joints = import_robot(base).joint_paths
    friction = {f"{joint}.newton:friction": 0.1 + 0.03 * j for j, joint in enumerate(joints)}
    return overlay(folder / "robot.usda", base, friction)


def exercise_range(robot, share):
    low, high = robot.model.jnt_range.T
    return exercise(robot, reach=share * np.minimum(high - low, 3) / 2, center=(low + high) / 2)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_robot_with_friction_and_saturation(usdtune, data, tmp_path, name):
    stage = with_friction(data / PUBLIC[name], tmp_path)
    robot = import_robot(stage)
    result = compare(usdtune, stage, robot, exercise_range(robot, 0.55), tmp_path)
    assert result.theirs.saturated.any()
    assert not result.theirs.beyond_limit.any()
    assert result.error < 1e-5


@pytest.mark.parametrize("name", PUBLIC)
def test_public_robot_pressed_against_its_limits(usdtune, data, tmp_path, name):
    stage = with_friction(data / PUBLIC[name], tmp_path)
    robot = import_robot(stage)
    low, high = robot.model.jnt_range.T
    # Servos clamp their commands to the range, so it is load and overshoot that press.
    near_limit = np.where(np.arange(len(low)) % 2, low + 0.05, high - 0.05)
    result = compare(usdtune, stage, robot, exercise(robot, 0.6, near_limit), tmp_path)
    assert result.theirs.beyond_limit.max() > 0.02
    assert result.error < 1e-3


@pytest.mark.parametrize("name", ["mjc_go2/go2.usda", "mjc_g1/g1.usda"])
def test_declared_gains_turn_motors_into_servos(usdtune, data, tmp_path, name):
    stage = data / "robots" / name
    robot = import_robot(stage).with_gains(60, 2)
    result = compare(usdtune, stage, robot, exercise_range(robot, 0.4), tmp_path, "--gains", "60,2")
    assert result.theirs.saturated.any()
    assert result.error < 1e-5


def random_tree(seed):
    random = np.random.default_rng(seed)
    kinds = "RP" + "".join(random.choice(list("RRRPF"), random.integers(2, 9)))
    return Tree("".join(random.permutation(list(kinds))), seed)


@pytest.mark.parametrize("seed", range(12))
def test_random_tree_with_friction_and_saturation(usdtune, tmp_path, seed):
    stage = random_tree(seed).write(tmp_path / "tree.usda")
    robot = import_robot(stage)
    result = compare(usdtune, stage, robot, exercise(robot, 0.3, seed=seed), tmp_path)
    assert result.theirs.saturated.any()
    assert result.error < 1e-5


MJC = ["MjcJointAPI"]
SOFTNESS = {
    "newton": ({}, []),
    "mujoco": ({}, MJC),
    "spring": ({"float newton:limitStiffness": 40, "float newton:limitDamping": 2}, MJC),
    "engines-choice": ({"float newton:limitStiffness": "-inf"}, MJC),
    "hard": ({"float newton:limitStiffness": "inf"}, []),
    "solref": ({"uniform double[] mjc:solreflimit": [0.03, 0.8]}, MJC),
    "direct": ({"uniform double[] mjc:solreflimit": [-3000, -80]}, MJC),
    "solimp": ({"uniform double[] mjc:solimplimit": [0.5, 0.99, 0.02, 0.3, 3]}, MJC),
    "margin": ({"uniform double mjc:margin": 0.02}, MJC),
}


@pytest.mark.parametrize("softness", SOFTNESS)
@pytest.mark.parametrize("seed", range(2))
def test_random_tree_pressed_against_its_limits(usdtune, tmp_path, seed, softness):
    tree, (properties, schemas) = random_tree(seed), SOFTNESS[softness]
    for joint in tree.joints:
        if limit := {"PhysicsRevoluteJoint": 7, "PhysicsPrismaticJoint": 0.1}.get(joint.kind):
            limits = {"float physics:lowerLimit": -limit, "float physics:upperLimit": limit}
            joint.set(limits | properties, *schemas)
    stage = tree.write(tmp_path / "tree.usda")
    robot = import_robot(stage)
    result = compare(usdtune, stage, robot, exercise(robot, 0.4, seed=seed), tmp_path)
    assert result.theirs.beyond_limit.max() > 0.05
    assert result.error < 1e-3


def test_irregular_samples_from_a_moving_start(usdtune, tmp_path):
    stage = random_tree(3).write(tmp_path / "tree.usda")
    robot = import_robot(stage)
    commands = exercise(robot, 0.2, center=0.05)
    time = 12.5 + np.cumsum(np.random.default_rng(0).uniform(0.006, 0.014, len(commands.time)))
    commands = replace(commands, time=time, velocity=commands.velocity + 0.3)
    result = compare(usdtune, stage, robot, commands, tmp_path)
    assert result.error < 1e-5
    ours = result.ours.select(robot.joints)
    np.testing.assert_allclose(ours.velocity, result.theirs.recording.velocity, atol=1e-3)


@pytest.mark.parametrize("timestep", [0.0005, 0.004, 1 / 60])
def test_another_timestep(usdtune, tmp_path, timestep):
    stage = random_tree(4).write(tmp_path / "tree.usda")
    robot = import_robot(stage).with_timestep(timestep)
    result = compare(usdtune, stage, robot, exercise(robot, 0.1), tmp_path, "--timestep", timestep)
    assert result.error < 1e-5
