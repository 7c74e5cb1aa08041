"""Whole fits, judged on the written layer as usd-core, Newton and MuJoCo take it."""

import json

import numpy as np
import pytest
from pxr import Usd, UsdGeom

from reference import panda
from reference.binary import CHECKOUT
from reference.newton_import import import_robot
from reference.recording import Recording
from reference.replay import replay

PASSIVE = "joint_friction,joint_viscous_friction,joint_armature"


def replayed_rmse(stage, holdout, session_layer=None):
    robot, recording = import_robot(stage, session_layer), Recording.read(holdout)
    assert robot.model.opt.timestep == 0.002
    return replay(robot, recording).recording.position_rmse(recording)


@pytest.fixture(scope="module")
def go2(data):
    return data / "recordings/go2"


@pytest.fixture(scope="module")
def go2_run(usdtune, go2, tmp_path_factory):
    out = tmp_path_factory.mktemp("go2") / "run"
    options = ("--holdout", go2 / "holdout.csv", "--select", PASSIVE)
    return out, usdtune.fit(go2 / "robot/go2.usda", go2 / "train.csv", out, *options)


def test_go2_layer_moves_like_the_robot_and_as_reported(go2, go2_run):
    out, report = go2_run
    untuned = replayed_rmse(go2 / "robot/go2.usda", go2 / "holdout.csv")
    tuned = replayed_rmse(out / "tuned.usda", go2 / "holdout.csv")
    assert report["accepted"]
    assert untuned == pytest.approx(0.0141, abs=5e-5)
    assert tuned <= 0.0059
    reported = report["validation_comparison"]["overall"]["position"]
    assert reported["untuned"] == pytest.approx(untuned, rel=0.02)
    assert reported["tuned"] == pytest.approx(tuned, rel=0.02)


def test_go2_layer_opens_as_the_same_stage(go2, go2_run):
    asset = Usd.Stage.Open(str(go2 / "robot/go2.usda"))
    tuned = Usd.Stage.Open(str(go2_run[0] / "tuned.usda"))
    assert not tuned.GetCompositionErrors()
    for read in (
        UsdGeom.GetStageMetersPerUnit,
        UsdGeom.GetStageUpAxis,
        lambda stage: stage.GetDefaultPrim().GetPath(),
        lambda stage: {prim.GetPath() for prim in stage.TraverseAll()},
    ):
        assert read(tuned) == read(asset)


@pytest.mark.parametrize("as_session_layer", [False, True], ids=["tuned", "edits"])
def test_newton_reads_the_reported_values(go2, go2_run, as_session_layer):
    out, report = go2_run
    layers = (
        (go2 / "robot/go2.usda", out / "edits.usda") if as_session_layer else [out / "tuned.usda"]
    )
    robot = import_robot(*layers)
    assert len(report["parameters"]) == 36
    for parameter in report["parameters"]:
        value = robot.values(parameter["param_type"])[robot.joint_paths.index(parameter["prim"])]
        assert value == pytest.approx(parameter["final"], rel=1e-5, abs=1e-9), parameter


def test_all_28_values_of_the_panda_come_back(usdtune, data, tmp_path):
    case = panda.panda_case(data, tmp_path)
    options = ("--holdout", case.holdout, "--select", ",".join(panda.TRUTH))
    usdtune.fit(case.stage, case.train, tmp_path / "run", *options)
    tuned = import_robot(tmp_path / "run/tuned.usda")
    for parameter, truth in panda.TRUTH.items():
        np.testing.assert_allclose(tuned.values(parameter), truth, rtol=0.03, err_msg=parameter)


def test_the_demo_finds_the_arm_that_mujoco_recorded(usdtune, tmp_path):
    usdtune("demo", cwd=tmp_path)
    (layer,) = (tmp_path / "usdtune-demo").rglob("tuned.usda")
    tuned = import_robot(layer)
    truth = json.loads((CHECKOUT / "usd-fixtures/demo/truth.json").read_text())
    for index, joint in enumerate(tuned.joints):
        for parameter, value in truth[joint].items():
            assert tuned.values(parameter)[index] == pytest.approx(value, rel=0.03), parameter
