"""`--engine mujoco`, and layers fitted for it, against MuJoCo 4 with its own USD loader."""

import subprocess

import numpy as np
import pytest

from reference.authoring import Tree, servo
from reference.binary import CHECKOUT
from reference.motion import from_rest, jumps, sample_times
from reference.recording import Recording


def loader_replay(stage, commands, folder):
    python = [CHECKOUT / "tests/engines/python", "--mujoco-usd"]
    script = ["-m", "reference.mujoco_loader", stage, commands, folder / "mujoco.csv"]
    # MuJoCo leaves a log in the current folder.
    subprocess.run([*python, *script], check=True, cwd=folder)
    return Recording.read(folder / "mujoco.csv")


def servo_tree():
    tree = Tree("RPRFRR", seed=2)
    moving = [joint for joint in tree.joints if joint.kind != "PhysicsFixedJoint"]
    for joint in moving:
        size = 5 if joint.kind == "PhysicsPrismaticJoint" else 1
        tree.add(
            "MjcActuator", servo(joint.without_drive().target, 200 * size, 10 * size, 35 * size)
        )
    return tree, moving


def commands_for(joints, folder):
    time, names = sample_times(3, 100), [joint.name for joint in joints]
    motion = 0.3 * jumps(time, len(names), 0.6, seed=0)
    return from_rest(names, time, np.zeros(len(names)), motion).write(folder / "commands.csv")


def mjc(**values):
    return {f"uniform double mjc:{name.replace('_', ':')}": value for name, value in values.items()}


@pytest.mark.parametrize(
    "properties",
    [
        {},
        mjc(actuatorfrcrange_min=-12, actuatorfrcrange_max=9),
        mjc(armature=0.2, damping=3, frictionloss=1.5),
        mjc(stiffness=40, springref=8),
        {"float physics:lowerLimit": -6, "float physics:upperLimit": 9},
    ],
    ids=["plain", "joint-cap", "older-spellings", "spring", "limits"],
)
def test_simulate(usdtune, tmp_path, properties):
    tree, joints = servo_tree()
    for joint in joints[2:]:
        joint.set(properties, "MjcJointAPI")
    stage, commands = tree.write(tmp_path / "tree.usda"), commands_for(joints, tmp_path)
    theirs = loader_replay(stage, commands, tmp_path)
    assert np.ptp(theirs.position, axis=0).min() > 0.1
    ours = usdtune.simulate(stage, commands, "--engine", "mujoco")
    assert np.abs(theirs.position_error(ours)).max() < 1e-5


def test_fitted_masses_and_gains_load_and_move_as_reported(usdtune, tmp_path):
    tree, joints = servo_tree()
    motion = loader_replay(
        tree.write(tmp_path / "true.usda"), commands_for(joints, tmp_path), tmp_path
    )
    measured = motion.as_measured(1e-4, 5e-3, seed=0)
    recording = measured.write(tmp_path / "recording.csv")
    for joint in joints:
        joint.set(mjc(frictionloss=0, armature=0.2), "MjcJointAPI")
    tree.others[1].set(servo(joints[0].target, 120, 10, 35))
    tree.links[-1].properties["point3f physics:centerOfMass"] *= 0.5
    select = "joint_friction,joint_armature,joint_stiffness,link_com:link6,link_inertia:link6"
    options = ("--engine", "mujoco", "--select", select)
    usdtune.fit(tree.write(tmp_path / "start.usda"), recording, tmp_path / "run", *options)
    tuned = loader_replay(tmp_path / "run/tuned.usda", recording, tmp_path)
    assert tuned.position_rmse(measured) < 3e-4


def test_go2_layer(usdtune, data, tmp_path):
    go2 = data / "recordings/go2"
    options = ("--holdout", go2 / "holdout.csv", "--engine", "mujoco")
    report = usdtune.fit(go2 / "robot/go2.usda", go2 / "train.csv", tmp_path / "run", *options)
    holdout = Recording.read(go2 / "holdout.csv")
    reported = report["validation_comparison"]["overall"]["position"]
    for name, stage in ("untuned", go2 / "robot/go2.usda"), ("tuned", tmp_path / "run/tuned.usda"):
        replayed = loader_replay(stage, go2 / "holdout.csv", tmp_path).position_rmse(holdout)
        assert reported[name] == pytest.approx(replayed, rel=0.02)
