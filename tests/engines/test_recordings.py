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


def stage_of(folder):
    (stage,) = (folder / "robot").glob("*.usda")
    return stage


def fit(usdtune, data, name, out, *options):
    folder = data / "recordings" / name
    stage, holdout = stage_of(folder), folder / "holdout.csv"
    report = usdtune.fit(stage, folder / "train.csv", out, "--holdout", holdout, *options)
    return stage, Recording.read(holdout), report


def entries(report, *kinds):
    return [entry for entry in report["parameters"] if entry["param_type"] in kinds]


@pytest.mark.parametrize(
    ("name", "options", "most"),
    [
        ("so101", (), 0.0185),
        ("go2", (), 0.0023),
        ("aliengo", ("--gains", "25,0.5"), 0.0068),
        ("aliengo", ("--gains", "25,0.5", "--promote"), 0.0042),
    ],
)
def test_default_fit_of_the_stock_asset(usdtune, data, tmp_path, name, options, most):
    _, holdout, report = fit(usdtune, data, name, tmp_path, *options)
    error = replay(import_robot(tmp_path / "tuned.usda"), holdout).recording.position_rmse(holdout)
    print(f"{name} {options}: {error:.5f} rad")
    assert error <= most
    reported = report["validation_comparison"]["overall"]["position"]["tuned"]
    assert reported == pytest.approx(error, rel=0.02)
    if name == "go2":
        # The asset has the firmware's gains. Free, they would absorb an error in the masses.
        gains = entries(report, "joint_stiffness", "joint_damping")
        assert [p["final"] for p in gains] == [p["initial"] for p in gains]
        assert [p["verdict"] for p in entries(report, "joint_stiffness")] == ["held_back"] * 12
        terms = entries(report, "joint_friction", "joint_viscous_friction", "joint_armature")
        assert sum(p["verdict"] == "identifiable" for p in terms) >= 24


def test_declared_gains_stay_under_physx(usdtune, data, tmp_path):
    options = ("--engine", "physx", "--timestep", 0.005, "--gains", "20,1")
    _, _, report = fit(usdtune, data, "go2", tmp_path, *options, "--gains", "*calf*=40,2")
    for gain in entries(report, "joint_damping"):
        assert gain["final"] == pytest.approx(2 if "calf" in gain["name"] else 1)


def test_three_motions_of_the_so101_predict_three_others(usdtune, data, tmp_path):
    folder = data / "recordings/so101"
    more = [folder / f"motions/{name}.csv" for name in ("step_response", "friction_gravity")]
    others = ("multisine", "prbs_excitation", "trapezoidal_profile")
    holdouts = [folder / f"motions/{name}.csv" for name in others]
    options = [word for path in more for word in ("--telemetry", path)]
    options += [word for path in holdouts for word in ("--holdout", path)]
    usdtune.fit(stage_of(folder), folder / "train.csv", tmp_path, *options)
    tuned = import_robot(tmp_path / "tuned.usda")
    arm = [joint for joint in tuned.joints if joint != "gripper"]
    errors = [
        replay(tuned, own).recording.select(arm).position_rmse(own.select(arm))
        for own in map(Recording.read, holdouts)
    ]
    error = np.sqrt(np.mean(np.square(errors)))
    print(f"so101 split: {error:.5f} rad")
    assert error <= 0.0095


def fit_so101(usdtune, data, train, out):
    folder = data / "recordings/so101"
    holdout = ("--holdout", folder / "motions/multisine.csv")
    return usdtune.fit(stage_of(folder), folder / train, out, *holdout, status=None)


def test_two_motions_of_the_so101_agree(usdtune, data, tmp_path):
    chirp = fit_so101(usdtune, data, "train.csv", tmp_path / "chirp")
    prbs = fit_so101(usdtune, data, "motions/prbs_excitation.csv", tmp_path / "prbs")
    stiffnesses = [entry["final"] for entry in entries(chirp, "joint_stiffness")]
    assert len(stiffnesses) == 6
    assert max(stiffnesses) <= 2.5 * min(stiffnesses)
    # A tenth of its rating would imitate the firmware's limit on acceleration, and grip nothing.
    assert not entries(chirp, "actuator_max_effort")
    first, second = (
        {
            (entry["param_type"], entry["name"]): entry["plausible_range"]
            for entry in report["parameters"]
            if entry["verdict"] == "identifiable"
        }
        for report in (chirp, prbs)
    )
    pairs = [(first[key], second[key]) for key in first.keys() & second.keys()]
    print(stiffnesses, pairs)
    assert len(pairs) >= 4
    assert np.mean([a[0] <= b[1] and b[0] <= a[1] for a, b in pairs]) >= 0.85


def test_touches_of_the_table_are_left_out(usdtune, data, tmp_path):
    report = fit_so101(usdtune, data, "holdout.csv", tmp_path)
    found = [own for own in report["disturbances"] if own["recording"].endswith("holdout.csv")]
    for touch in (3.5, 7, 21.5):
        assert any(own["start"] < touch < own["end"] for own in found)
    shoulders = [p for p in entries(report, "joint_friction") if "shoulder" in p["name"]]
    assert len(shoulders) == 2
    assert all(entry["final"] < 0.6 for entry in shoulders)


@pytest.mark.parametrize(
    ("name", "cutoff", "most"),
    [
        ("kuka_kr300", 10, 360),
        # A tenth above what the inertial recipe gave before the default chose its own terms.
        ("tx40", 30, 1.1 * 2.04),
        ("double_pendulum", 10, 1.1 * 0.187),
        ("kinova_gen3", 10, 1.1 * 2.22),
    ],
)
def test_default_fit_of_recorded_efforts(usdtune, data, tmp_path, name, cutoff, most):
    _, holdout, _ = fit(usdtune, data, name, tmp_path, "--torque-semantics", "actuator")
    error = effort_rmse(import_robot(tmp_path / "tuned.usda"), holdout, cutoff)
    print(f"{name}: {error:.4g} N m")
    assert error <= most


def test_a_far_start_ends_stable(usdtune, data, tmp_path):
    folder = data / "cases/fit-ends-diverged"
    usdtune.fit(folder / "arm.usda", folder / "log.csv", tmp_path, "--timestep", 0.002)
    log = Recording.read(folder / "log.csv")
    assert replay(import_robot(tmp_path / "tuned.usda"), log).recording.position_rmse(log) < 0.002


@pytest.mark.parametrize("options", [(), ("--promote",)])
def test_no_result_is_worse_than_the_asset_on_its_training_data(usdtune, data, tmp_path, options):
    spec = ("--run-spec", data / "recordings/xl330/all_gains.yaml", "--recipe", "hobby_servo")
    report = usdtune.json("fit", *spec, *options, "--out", tmp_path, status=None)
    assert [own for own in report["objections"] if "training data" in own] == []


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
