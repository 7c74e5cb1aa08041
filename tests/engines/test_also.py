"""A layer written with `--also mujoco`, as Newton and as MuJoCo's own loader read it."""

import json
import subprocess

import pytest

from reference.binary import CHECKOUT
from reference.engines import play
from reference.newton_import import import_robot
from reference.recording import Recording
from reference.tuning import copy_asset, fit_friction

SUITE = CHECKOUT / "tests/engines"


def in_mujoco(stage):
    command = [SUITE / "python", "--mujoco-usd", "-m", "reference.mujoco_values", stage]
    done = subprocess.run(command, capture_output=True, text=True, cwd=stage.parent)
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout.splitlines()[-1])


def applied(usdtune, case):
    """Under another path, because usd-core keeps the layers that it has read."""
    usdtune("apply", case.run)
    return case.asset.rename(case.asset.with_name("applied")) / case.stage.name


def assert_both_engines_read(stage, report):
    newton, mujoco = import_robot(stage), in_mujoco(stage)
    assert any(p["final"] != p["initial"] for p in report["parameters"])
    for parameter in report["parameters"]:
        prim, kind = parameter["prim"], parameter["param_type"]
        expected = pytest.approx(parameter["final"], rel=1e-5, abs=1e-9)
        assert newton.values(kind)[newton.joint_paths.index(prim)] == expected, parameter
        assert mujoco[prim][kind] == expected, parameter
    for index, prim in enumerate(newton.joint_paths):
        for kind in ("joint_stiffness", "joint_damping"):
            assert mujoco[prim][kind] == pytest.approx(newton.values(kind)[index], rel=1e-5)
        assert mujoco[prim]["command_gain"] == pytest.approx(mujoco[prim]["joint_stiffness"])


def test_an_arm_with_drives_gets_servos(usdtune, tmp_path):
    case = copy_asset(CHECKOUT / "usd-fixtures", "demo/arm.usda", tmp_path)
    options = ("--holdout", case.asset / "holdout.csv", "--also", "mujoco")
    report = usdtune.fit(case.stage, case.asset / "train.csv", case.run, *options)
    assert "joint_stiffness" not in in_mujoco(case.stage)["/arm/joints/elbow"]
    assert_both_engines_read(case.run / "tuned.usda", report)
    assert_both_engines_read(applied(usdtune, case), report)


@pytest.mark.parametrize("has_scene", [True, False])
def test_mujoco_delivers_the_reported_error_with_the_layers_integrator(
    usdtune, tmp_path, has_scene
):
    case = copy_asset(CHECKOUT / "usd-fixtures", "demo/arm.usda", tmp_path)
    if not has_scene:
        case.stage.write_text(case.stage.read_text().replace("def PhysicsScene", "def Scope"))
    holdout, select = case.asset / "holdout.csv", "joint_friction,joint_viscous_friction"
    options = ("--holdout", holdout, "--select", f"{select},joint_stiffness,joint_armature")
    options += ("--timestep", 0.002, "--also", "mujoco")
    report = usdtune.fit(case.stage, case.asset / "train.csv", case.run, *options)
    (motion,) = play("mujoco", holdout, [case.run / "tuned.usda"]).values()
    reported = report["also"][0]["rmse"]["position"]
    assert motion.position_rmse(Recording.read(holdout)) == pytest.approx(reported, rel=0.02)


def test_a_converted_arm_gets_its_declared_gains(usdtune, data, tmp_path):
    case = copy_asset(data / "robots", "mjc_iiwa14/iiwa14.usda", tmp_path)
    report = fit_friction(usdtune, case, "--also", "mujoco")
    assert_both_engines_read(case.run / "tuned.usda", report)
    assert_both_engines_read(applied(usdtune, case), report)


def test_a_quadruped_fitted_for_physx_keeps_its_torque_limits(usdtune, data, tmp_path):
    go2 = data / "recordings/go2"
    stage, run = go2 / "robot/go2.usda", tmp_path / "run"
    options = ("--engine", "physx", "--timestep", 0.005, "--also", "mujoco")
    gains = ("--gains", "20,1", "--gains", "*calf*=40,2")
    usdtune.fit(stage, go2 / "train.csv", run, "--holdout", go2 / "holdout.csv", *options, *gains)

    def limits(stage, engine):
        joints = usdtune.json("inspect", stage, "--engine", engine)["joints"]
        return [end for joint in joints for end in joint["actuator"]["effort_range"]]

    authored = limits(stage, "mujoco")
    assert len(authored) == 24
    assert None not in authored
    for engine in ("newton", "mujoco", "physx"):
        assert limits(run / "tuned.usda", engine) == pytest.approx(authored)
