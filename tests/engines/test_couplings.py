"""Mimics, tendons, springs, gravity and generic joints, against Newton's MuJoCo model."""

from dataclasses import replace

import numpy as np
import pytest

from reference.authoring import Tree, servo
from reference.compare import compare, exercise
from reference.newton_import import import_robot


def error(usdtune, tree, folder, undriven=(), reach=0.15):
    stage = tree.write(folder / "tree.usda")
    robot = import_robot(stage)
    commands = exercise(robot, reach)
    commands = replace(
        commands, command=np.where(np.isin(robot.joints, undriven), np.nan, commands.command)
    )
    return compare(usdtune, stage, robot, commands, folder).error


@pytest.mark.parametrize(
    ("kinds", "offset"), [("RRRR", 0), ("RRRR", 3), ("RPRP", 0.01), ("RRRP", 0)]
)
def test_newton_mimic(usdtune, tmp_path, kinds, offset):
    tree = Tree(kinds, seed=1)
    mimic = {
        "rel newton:mimicJoint": tree.joints[1].target,
        "float newton:mimicCoef0": offset,
        "float newton:mimicCoef1": -0.7,
    }
    tree.joints[3].without_drive().set(mimic, "NewtonMimicAPI")
    assert error(usdtune, tree, tmp_path, undriven=["joint3"]) < 1e-5


def test_physx_mimic(usdtune, tmp_path):
    tree = Tree("RRRR", seed=2)
    # No offset, because Newton does not convert it from degrees.
    mimic = {
        "rel physxMimicJoint:rotX:referenceJoint": tree.joints[0].target,
        "float physxMimicJoint:rotX:gearing": 1.5,
    }
    tree.joints[2].without_drive().set(mimic, "PhysxMimicJointAPI:rotX")
    assert error(usdtune, tree, tmp_path, undriven=["joint2"]) < 1e-5


def add_tendon(tree, properties):
    path = {
        "uniform token mjc:type": '"fixed"',
        "rel mjc:path": [tree.joints[1].target, tree.joints[3].target],
        "uniform int[] mjc:path:indices": [0, 1],
        "uniform double[] mjc:path:coef": [0.8, -0.5],
    }
    return tree.add("MjcTendon", path | properties)


@pytest.mark.parametrize("branching", [False, True], ids=["chain", "branches"])
@pytest.mark.parametrize(
    "properties",
    [
        {"uniform double mjc:stiffness": 80},
        {"uniform double mjc:stiffness": 80, "uniform double[] mjc:springlength": [0.1, 0.1]},
        {"uniform double mjc:damping": 6},
    ],
    ids=["spring", "rest-length", "damper"],
)
def test_passive_tendon(usdtune, tmp_path, properties, branching):
    tree = Tree("RRRR", seed=3, branching=branching)
    add_tendon(tree, properties)
    assert error(usdtune, tree, tmp_path) < 1e-5


def test_servo_on_a_tendon(usdtune, tmp_path):
    tree = Tree("RRRR", seed=3, branching=False)
    for joint in tree.joints[1], tree.joints[3]:
        joint.without_drive().set({"uniform double mjc:stiffness": 20}, "MjcJointAPI")
    tree.add("MjcActuator", servo(add_tendon(tree, {}).target, 150, 6, effort=12))
    assert error(usdtune, tree, tmp_path) < 1e-5


def test_panda_with_its_hand(usdtune, data, tmp_path):
    stage = data / "robots/mjc_panda/panda.usda"
    robot = import_robot(stage)
    low, high = robot.model.jnt_range.T
    commands = exercise(robot, (high - low) / 8, center=(low + high) / 2)
    commands.command[:, -1] = commands.command[:, -2]
    assert compare(usdtune, stage, robot, commands, tmp_path).error < 1e-5


def test_servo_behind_a_gear(usdtune, tmp_path):
    tree = Tree("RPR", seed=4)
    for joint, gear in zip(tree.joints, (3, 8, -2), strict=True):
        gearing = {"uniform double[] mjc:gear": [gear, 0, 0, 0, 0, 0]}
        tree.add("MjcActuator", servo(joint.without_drive().target, 30, 1, effort=6) | gearing)
    assert error(usdtune, tree, tmp_path) < 1e-5


@pytest.mark.parametrize("angle", [None, "degree", "radian"])
def test_passive_spring(usdtune, tmp_path, angle):
    tree = Tree("RRP", seed=5)
    if angle:
        tree.scene.set({"uniform token mjc:compiler:angle": f'"{angle}"'}, "MjcSceneAPI")
    for joint, stiffness in (tree.joints[1], 30), (tree.joints[2], 300):
        spring = {"uniform double mjc:stiffness": stiffness, "uniform double mjc:springref": 0.2}
        joint.without_drive().set(spring, "MjcJointAPI")
    assert error(usdtune, tree, tmp_path, undriven=["joint1", "joint2"]) < 1e-5


def test_friction_of_another_softness(usdtune, tmp_path):
    tree = Tree("RPR", seed=6)
    softness = {
        "uniform double[] mjc:solreffriction": [0.008, 1],
        "uniform double[] mjc:solimpfriction": [0.6, 0.8, 0.001, 0.5, 2],
    }
    for joint in tree.joints:
        joint.set(softness, "MjcJointAPI")
    assert error(usdtune, tree, tmp_path) < 1e-5


def test_tilted_gravity_that_one_link_partly_escapes(usdtune, tmp_path):
    tree = Tree("RPRF", seed=7)
    tree.scene.set({"vector3f physics:gravityDirection": (0.6, 0, -0.8)})
    tree.scene.set({"float physics:gravityMagnitude": 3.7})
    tree.links[4].set({"uniform double mjc:gravcomp": 0.75})
    assert error(usdtune, tree, tmp_path) < 1e-5


@pytest.mark.parametrize(
    "free",
    ["rotY", "transZ", "rotX rotZ", "rotX rotY rotZ", "transX transY", "transY rotX rotY"],
)
def test_generic_joint(usdtune, tmp_path, free):
    tree = Tree("RFR", seed=8, branching=False)
    joint = tree.joints[1]
    joint.kind = "PhysicsJoint"
    joint.set({"float newton:armature": 0.05, "float newton:friction": 0.4}, "NewtonJointAPI")
    for axis in ("transX", "transY", "transZ", "rotX", "rotY", "rotZ"):
        high = (80 if "rot" in axis else 1) if axis in free.split() else -1
        limits = {
            f"float limit:{axis}:physics:low": -high,
            f"float limit:{axis}:physics:high": high,
        }
        joint.set(limits, f"PhysicsLimitAPI:{axis}")
        if high > 0:
            joint.with_drive(axis, stiffness=300, damping=15, effort=50)
    assert error(usdtune, tree, tmp_path) < 1e-5
