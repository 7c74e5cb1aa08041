"""Fits of physical robots, judged on the written layer by MuJoCo."""

import warnings

import numpy as np
import pytest

from reference.efforts import effort_rmse
from reference.newton_import import import_robot
from reference.recording import Recording
from reference.replay import replay

INERTIAL = ("--recipe", "full_inertial_inair", "--torque-semantics", "actuator")
# The filter's cut-off in Hz, then the RMSE in N m of the asset and the most after a fit.
EFFORTS = {
    "tx40": (30, 10.0, 2.9),
    "double_pendulum": (10, 0.456, 0.195),
    "kinova_gen3": (10, 5.19, 2.6),
}


def fit(usdtune, data, name, out, *options):
    folder = data / "recordings" / name
    stage, holdout = folder / f"robot/{name}.usda", folder / "holdout.csv"
    report = usdtune.fit(stage, folder / "train.csv", out, "--holdout", holdout, *options)
    return stage, Recording.read(holdout), report


@pytest.mark.parametrize(("name", "most"), [("so101", 0.0185), ("go2", 0.0057)])
def test_default_fit_of_the_stock_asset(usdtune, data, tmp_path, name, most):
    _, holdout, report = fit(usdtune, data, name, tmp_path)
    error = replay(import_robot(tmp_path / "tuned.usda"), holdout).recording.position_rmse(holdout)
    assert error <= most
    reported = report["validation_comparison"]["overall"]["position"]["tuned"]
    assert reported == pytest.approx(error, rel=0.02)
    if name == "go2":
        # The asset has the firmware's gains. Free, they halve the error by absorbing the masses'.
        gains = [p for p in report["parameters"] if p["param_type"] == "joint_stiffness"]
        assert [p["verdict"] for p in gains] == ["held_back"] * 12


@pytest.mark.parametrize("name", EFFORTS)
def test_inertial_fit_of_recorded_efforts(usdtune, data, tmp_path, name):
    stage, holdout, report = fit(usdtune, data, name, tmp_path, *INERTIAL)
    cutoff, untuned, most = EFFORTS[name]
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        tuned = import_robot(tmp_path / "tuned.usda")
    assert [str(c.message) for c in complaints if "inertia" in str(c.message).lower()] == []
    small, middle, large = np.sort(tuned.model.body_inertia[tuned.model.jnt_bodyid]).T
    assert (small > 0).all()
    assert (small + middle >= large).all()

    assert effort_rmse(import_robot(stage), holdout, cutoff) == pytest.approx(untuned, rel=0.015)
    assert effort_rmse(tuned, holdout, cutoff) <= most
    if name == "tx40":
        published = [7.14, 8.26, 6.34, 2.48]
        np.testing.assert_allclose(tuned.values("joint_friction")[:4], published, rtol=0.12)
    if name == "kinova_gen3":
        inertias = [p for p in report["parameters"] if p["param_type"] == "link_inertia"]
        assert np.mean([p["verdict"] == "identifiable" for p in inertias]) < 0.2
