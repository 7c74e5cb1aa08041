"""Closed loops against the MuJoCo model that Newton makes of them."""

from dataclasses import replace

import numpy as np
import pytest

from reference.compare import exercise
from reference.linkages import MECHANISMS, Motor
from reference.motion import from_rest, multisine, sample_times
from reference.newton_import import import_robot
from reference.replay import replay

AUTHORED = Motor(friction=0.02, armature=0.004)
REAL = Motor(friction=0.12, armature=0.012)


def only_driven(commands, driven):
    keeps = np.isin(commands.joints, driven)
    return replace(commands, command=np.where(keeps, commands.command, np.nan))


@pytest.mark.parametrize("name", MECHANISMS)
def test_a_loop_moves_as_in_newton(usdtune, tmp_path, name):
    linkage = MECHANISMS[name](REAL)
    stage = linkage.write(tmp_path / "robot.usda")
    robot = import_robot(stage)
    commands = only_driven(exercise(robot, 0.3), linkage.driven)
    theirs = replay(robot, commands).recording
    assert np.ptp(theirs.position, axis=0).min() > 1e-3
    # The passive joints are not in the file, so usdtune must find them.
    ours = usdtune.simulate(stage, commands.select(linkage.driven).write(tmp_path / "sent.csv"))
    error = np.abs(theirs.position_error(ours)).max()
    print(f"{name}: {error:.1e} rad")
    assert error < 1e-4


def record(robot, driven, seed, path):
    """It starts midway, with the loop in motion."""
    time, count = sample_times(9, 250), len(robot.joints)
    motion = 0.4 * multisine(time, count, (0.4, 1.3, 3.7), seed)
    commands = only_driven(from_rest(robot.joints, time, np.zeros(count), motion), driven)
    measured = replay(robot, commands).recording.select(driven).as_measured(2e-4, 1e-2, seed)
    signals = ("time", "position", "velocity", "effort", "command")
    return replace(measured, **{own: getattr(measured, own)[400:] for own in signals}).write(path)


@pytest.mark.parametrize("name", ["four_bar", "gripper", "ankle"])
def test_the_driven_joints_alone_give_their_values(usdtune, tmp_path, name):
    real = MECHANISMS[name](REAL)
    truth = import_robot(real.write(tmp_path / "real.usda"))
    train, holdout = (record(truth, real.driven, k, tmp_path / f"{k}.csv") for k in (1, 2))
    stage = MECHANISMS[name](AUTHORED).write(tmp_path / "robot.usda")
    report = usdtune.fit(stage, train, tmp_path / "run", "--holdout", holdout)
    tuned = import_robot(tmp_path / "run/tuned.usda")
    estimates = {own["name"]: own for own in report["parameters"]}
    for kind, value in (("joint_friction", REAL.friction), ("joint_armature", REAL.armature)):
        for joint in real.driven:
            found, own = tuned.values(kind)[tuned.joints.index(joint)], estimates[f"{kind}:{joint}"]
            print(f"{name} {own['name']}: {found / value - 1:+.1%}, {own['verdict']}")
            is_marked = own["verdict"] != "identifiable" and own["confounded_with"]
            assert found == pytest.approx(value, rel=0.05) or is_marked, own


def test_every_command_knows_a_loop(usdtune, tmp_path):
    stage = MECHANISMS["ankle"](AUTHORED).write(tmp_path / "robot.usda")
    assert [own["closure"] for own in usdtune.json("inspect", stage)["loops"]] == ["connect"] * 2
    opened = MECHANISMS["ankle"](AUTHORED)
    opened.others.pop()
    assert (
        "closing2" in usdtune("diff", stage, opened.write(tmp_path / "open.usda"), status=1).stdout
    )
    ensemble = ("--scale", "link_mass=0.8:1.2", "--count", 2, "--out", tmp_path / "ensemble")
    usdtune("randomize", "--stage", stage, *ensemble)
    assert import_robot(tmp_path / "ensemble/sample_0001.usda").model.neq == 2


@pytest.mark.parametrize("engine", ["newton", "mujoco", "physx"])
def test_a_loop_that_is_not_recorded_is_a_lump(usdtune, tmp_path, engine):
    linkage = MECHANISMS["gripper"](REAL)
    stage = linkage.write(tmp_path / "robot.usda")
    sent = exercise(import_robot(stage), 0.3).select(["wrist"]).write(tmp_path / "sent.csv")
    linkage.others[1:] = []
    for joint in linkage.joints[1:]:
        joint.kind = "PhysicsFixedJoint"
        joint.without_drive().drop("newton:", "Newton")
    rigid = linkage.write(tmp_path / "rigid.usda")
    options = ("--engine", engine, "--gains", "wrist=20,1")
    ours, expected = (usdtune.simulate(own, sent, *options) for own in (stage, rigid))
    assert np.ptp(expected.position) > 0.1
    assert np.abs(expected.position_error(ours.select(["wrist"]))).max() < 1e-9
