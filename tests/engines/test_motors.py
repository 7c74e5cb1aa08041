"""Duty motors and lagged servos: replayed beside the engines, fitted, and loaded there again."""

import numpy as np
import pytest

from reference.authoring import Tree, servo
from reference.compare import exercise
from reference.engines import play
from reference.motion import from_rest, jumps, multisine, sample_times
from reference.newton_import import import_robot

JOINTS = ("joint0", "joint1", "joint2")
MOTOR = {
    "uniform token newton:outputSpace": '"duty"',
    "float newton:kp": 4,
    "float newton:kd": 0.05,
    "float newton:kt": 2.4,
    "float newton:resistance": 1.1,
}
LIMITS = {"float newton:maxCurrent": 5, "float newton:maxDuty": 0.9}
SUPPLIES = {
    "NewtonDCSource": {
        "float newton:nominalVoltage": 12,
        "float newton:resistance": 0.2,
        "float newton:busTimeConstant": 0.01,
    },
    "NewtonBattery": {
        "float newton:capacity": 200,
        "float[] newton:openCircuitVoltage": [9, 11.5, 12.6],
        "float newton:resistance": 0.1,
        "float[] newton:polarizationResistance": [0.1],
        "float[] newton:polarizationTimeConstant": [0.5],
    },
}


def duty_arm(path, supply=None, limits=None, changes=None):
    tree = Tree("RRR", seed=1, branching=False)
    power = {"float newton:supplyVoltage": 12}
    if supply:
        power = {"rel newton:powerSupply": tree.add(supply, dict(SUPPLIES[supply])).target}
    for joint in tree.joints:
        actuator = tree.add("NewtonActuator", {"rel newton:targets": joint.without_drive().target})
        actuator.set(MOTOR | power | (changes or {}), "NewtonPDControlAPI", "NewtonDCMotorAPI")
        if limits:
            actuator.set(limits, "NewtonCurrentDutyClampingAPI")
    return tree.write(path)


def lagged_arm(path, kind=None, seconds=0.04, early=False):
    tree = Tree("RRR", seed=1, branching=False)
    tree.scene.set({"uniform token mjc:option:integrator": '"implicitfast"'}, "MjcSceneAPI")
    tree.scene.set({"uniform double mjc:option:timestep": 0.002})
    lag = {
        "uniform token mjc:dynType": f'"{kind}"',
        "uniform double[] mjc:dynPrm": [seconds] + [0] * 9,
        "uniform bool mjc:actEarly": str(early).lower(),
    }
    for joint in tree.joints:
        gains = servo(joint.without_drive().target, 120, 6, 30)
        tree.add("MjcActuator", gains | (lag if kind else {}))
    return tree.write(path)


def assert_agree(usdtune, tmp_path, engine, stages, *options):
    """Each stage has one more feature than the one before, which must show."""
    robot = import_robot(lagged_arm(tmp_path / "plain.usda"))
    commands = exercise(robot, 0.25, center=0.3).write(tmp_path / "commands.csv")
    before = None
    for stage, theirs in play(engine, commands, stages).items():
        error = np.abs(theirs.position_error(usdtune.simulate(stage, commands, *options))).max()
        print(f"{stage.stem} in {engine}: {error:.1e} rad")
        assert error < 1e-5, stage.name
        assert before is None or before.position_rmse(theirs) > 1e-4, stage.name
        before = theirs


def test_duty_servos_move_as_in_newton(usdtune, tmp_path):
    stages = [
        duty_arm(tmp_path / "fixed.usda"),
        duty_arm(tmp_path / "limited.usda", limits=LIMITS),
        *(duty_arm(tmp_path / f"{kind}.usda", kind, LIMITS) for kind in SUPPLIES),
    ]
    assert_agree(usdtune, tmp_path, "newton-motors", stages)


@pytest.mark.parametrize("engine", ["newton", "mujoco"])
def test_lagged_servos_move_as_in_the_engines(usdtune, tmp_path, engine):
    stages = [
        lagged_arm(tmp_path / "none.usda"),
        lagged_arm(tmp_path / "filter.usda", "filter"),
        lagged_arm(tmp_path / "exact.usda", "filterexact"),
        lagged_arm(tmp_path / "early.usda", "filterexact", early=True),
    ]
    assert_agree(usdtune, tmp_path, engine, stages, "--engine", engine)


def tuned_to(usdtune, folder, engine, real, stage, *options):
    """The fitted values, once the engine has shown that the layer moves like the real robot."""
    time, files = sample_times(8, 250), []
    for seed in (1, 2):
        motion = 0.4 * multisine(time, 3, (0.4, 1.3, 3.1), seed) + 0.2 * jumps(time, 3, 1.1, seed)
        sent = from_rest(JOINTS, time, np.zeros(3), motion).write(folder / "sent.csv")
        clean = play(engine, sent, [real])[real]
        files.append(clean.as_measured(2e-4, 1e-2, seed).write(folder / f"{seed}.csv"))
    report = usdtune.fit(stage, files[0], folder / "run", "--holdout", files[1], *options)
    before, after = play(engine, sent, [stage, folder / "run/tuned.usda"]).values()
    assert after.position_rmse(clean) < min(3e-4, 0.05 * before.position_rmse(clean))
    return {own["name"]: own["final"] for own in report["parameters"]}


def test_a_weaker_motor_is_found_and_written(usdtune, tmp_path):
    weaker = {"float newton:kt": 2.0, "float newton:resistance": 1.4}
    real = duty_arm(tmp_path / "real.usda", changes=weaker)
    values = tuned_to(usdtune, tmp_path, "newton-motors", real, duty_arm(tmp_path / "robot.usda"))
    for joint in JOINTS:
        found = values[f"actuator_duty_motor.stall_effort:{joint}"]
        assert found == pytest.approx(12 * 2.0 / 1.4, rel=0.05)


def test_the_default_fit_finds_a_lag_and_writes_it(usdtune, tmp_path):
    real = lagged_arm(tmp_path / "real.usda", "filterexact", early=True)
    values = tuned_to(usdtune, tmp_path, "newton", real, lagged_arm(tmp_path / "robot.usda"))
    for joint in JOINTS:
        assert values[f"actuator_command_lag_seconds:{joint}"] == pytest.approx(0.04, rel=0.05)
