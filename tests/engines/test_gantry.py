"""A humanoid's joint values come back from whole commands, on a base that is clamped or swings."""

import numpy as np
import pytest

from reference.gantry import G1
from reference.whole_command import write_columns

ORIENTATION = ("qx", "qy", "qz", "qw")
INERTIAL = ("wx", "wy", "wz", "ax", "ay", "az")
SENSORS = {
    "imu": ORIENTATION + INERTIAL,
    "imu-without-orientation": INERTIAL,
    "tracker": ("x", "y", "z", *ORIENTATION),
}


@pytest.fixture(scope="module")
def g1(data):
    return G1(data)


@pytest.fixture(scope="module")
def hanging(g1):
    run = g1.run(10, seed=1, held_by="pelvis")
    assert run.swing > np.radians(10)
    return run


def median_errors(g1, report):
    """For each parameter type, over all joints. A value that was not fitted stays as authored."""
    found = {(own["param_type"], own["prim"]): own["final"] for own in report["parameters"]}
    errors = {}
    for name, truth in g1.truth.items():
        joints = zip(g1.robot.joint_paths, g1.robot.values(name), strict=True)
        fitted = [found.get((name, path), authored) for path, authored in joints]
        errors[name] = float(np.median(np.abs(fitted / truth - 1)))
    print(errors)
    return errors


def test_clamped(usdtune, g1, tmp_path):
    run = g1.run(10, seed=1)
    path = write_columns(tmp_path / "clamped.csv", run.time, run.joints)
    report = usdtune.fit(g1.stage, path, tmp_path / "run")
    assert max(median_errors(g1, report).values()) < 0.02
    assert report["floating_base_held"]
    assert len(report["conditions"][0]["recorded_gains"]) == len(g1.robot.joints)


@pytest.mark.parametrize("sensor", SENSORS)
def test_hanging_from_two_ropes(usdtune, g1, hanging, tmp_path, sensor):
    path = write_columns(tmp_path / "hanging.csv", hanging.time, hanging.sensed(*SENSORS[sensor]))
    report = usdtune.fit(g1.stage, path, tmp_path / "run")
    assert max(median_errors(g1, report).values()) < 0.05
    assert report["moving_base"]
    assert not report["floating_base_held"]


def test_hanging_by_the_shoulders(usdtune, g1, tmp_path):
    run = g1.run(10, seed=1, held_by="torso_link")
    path = write_columns(tmp_path / "hanging.csv", run.time, run.sensed(*SENSORS["imu"]))
    report = usdtune.fit(g1.stage, path, tmp_path / "run", "--held-by", "torso_link")
    assert max(median_errors(g1, report).values()) < 0.05
    # The ropes act on the waist, and neither its values nor any mass may make up for that.
    assert not [own for own in report["parameters"] if own["prim"].endswith("/torso_joint")]
    assert [own["term"] for own in report["model"] if own["written"]] == ["joint_terms"]


def test_the_swing_matters(usdtune, g1, hanging, tmp_path):
    path = write_columns(tmp_path / "hanging.csv", hanging.time, hanging.sensed(*SENSORS["imu"]))
    options = ("--fixed-base", "--recipe", "drive_calibration_inair")
    report = usdtune.fit(g1.stage, path, tmp_path / "run", *options, status=None)
    assert max(median_errors(g1, report).values()) > 0.1
