"""Values that MuJoCo and Newton were given come back, within the intervals that are claimed."""

import numpy as np
import pytest
from pxr import Usd

from reference import panda
from reference.authoring import PER_DEGREE, Tree
from reference.motion import from_rest, multisine, sample_times
from reference.newton_import import import_robot
from reference.recording import Recording
from reference.replay import replay


def arm():
    return Tree("RRR", seed=1, branching=False)


def explicit_arm(properties, *schemas):
    tree = arm()
    gains = {"float newton:kp": 120, "float newton:kd": 6}
    for joint in tree.joints:
        target = {"rel newton:targets": joint.without_drive().target}
        tree.add("NewtonActuator", target | gains | properties, *schemas)
    return tree


def record(tree, folder, change=lambda recording: None):
    """Paths of a noisy training recording and holdout."""
    robot = import_robot(tree.write(folder / "true.usda"))
    paths = []
    for seed, seconds in enumerate((10, 4)):
        time = sample_times(seconds, 250)
        command = 0.8 * multisine(time, len(robot.joints), (0.3, 0.8, 1.9, 4.1), seed)
        commands = from_rest(robot.joints, time, np.zeros(len(robot.joints)), command)
        recording = replay(robot, commands).recording.as_measured(1e-4, 5e-3, seed)
        change(recording)
        paths.append(recording.write(folder / f"{seed}.csv"))
    return paths


def fit(usdtune, folder, truth, start, select, *options):
    """The report and the tuned layer."""
    train, holdout = record(truth, folder)
    stage = start.write(folder / "start.usda")
    options = ("--holdout", holdout, "--select", select, *options)
    return usdtune.fit(stage, train, folder / "run", *options), folder / "run/tuned.usda"


def authored(layer, attribute):
    """Every value of an attribute, as usd-core composes them."""
    stage = Usd.Stage.Open(str(layer))
    found = (prim.GetAttribute(attribute) for prim in stage.Traverse())
    return [value.Get() for value in found if value and value.HasAuthoredValue()]


@pytest.mark.parametrize(
    ("select", "declaration", "wrong"),
    [
        ("joint_friction", "float newton:friction", 0),
        ("joint_viscous_friction", "float newton:damping", 0),
        ("joint_armature", "float newton:armature", 0.3),
        ("joint_stiffness", "float drive:angular:physics:stiffness", 40 * PER_DEGREE),
        ("joint_damping", "float drive:angular:physics:damping", 2 * PER_DEGREE),
    ],
)
def test_joint_value(usdtune, tmp_path, select, declaration, wrong):
    start = arm()
    for joint in start.joints:
        joint.set({declaration: wrong})
    _, layer = fit(usdtune, tmp_path, arm(), start, select)
    truth = import_robot(tmp_path / "true.usda").values(select)
    np.testing.assert_allclose(import_robot(layer).values(select), truth, rtol=0.03)


@pytest.mark.parametrize(
    ("select", "declarations", "factor"),
    [
        # A link keeps its shape when its mass is fitted, so its inertia scales along.
        ("link_mass", ["float physics:mass", "float3 physics:diagonalInertia"], 1.5),
        ("link_com", ["point3f physics:centerOfMass"], 0.5),
        ("link_inertia", ["float3 physics:diagonalInertia"], 3),
    ],
    ids=["mass", "com", "inertia"],
)
def test_inertial_value(usdtune, tmp_path, select, declarations, factor):
    """Judged by the mass matrix, which is all that motion can tell of an inertia."""
    truth, start = arm(), arm()
    for tree in truth, start:
        tree.links[3].properties["float3 physics:diagonalInertia"] *= 5
    for declaration in declarations:
        start.links[3].properties[declaration] *= factor
    _, layer = fit(usdtune, tmp_path, truth, start, f"{select}:link3")
    for pose in np.random.default_rng(0).uniform(-0.8, 0.8, (3, 3)):
        true, before, after = (
            import_robot(stage).mass_matrix(pose)
            for stage in (tmp_path / "true.usda", tmp_path / "start.usda", layer)
        )
        assert np.abs(after - true).max() < 0.03 * np.abs(before - true).max()


PID, PD = "NewtonPIDControlAPI", "NewtonPDControlAPI"


@pytest.mark.parametrize(
    ("select", "schemas", "true", "wrong"),
    [
        ("joint_integral_gain", [PID], {"ki": 300}, {"ki": 0}),
        (
            "actuator_max_effort",
            [PD, "NewtonMaxEffortClampingAPI"],
            {"maxEffort": 4},
            {"maxEffort": 40},
        ),
        (
            "actuator_dc_motor",
            [PD, "NewtonDCMotorClampingAPI"],
            {"saturationEffort": 8, "velocityLimit": 3, "maxMotorEffort": 5},
            {"saturationEffort": 12, "velocityLimit": 5, "maxMotorEffort": 5},
        ),
    ],
    ids=["integral", "effort", "motor"],
)
def test_actuator_value(usdtune, tmp_path, select, schemas, true, wrong):
    truth, start = (
        explicit_arm({f"float newton:{name}": value for name, value in values.items()}, *schemas)
        for values in (true, wrong)
    )
    _, layer = fit(usdtune, tmp_path, truth, start, select)
    for name, value in true.items():
        assert authored(layer, f"newton:{name}") == pytest.approx([value] * 3, rel=0.03), name


def test_the_default_fit_finds_saturation_and_keeps_the_gains(usdtune, tmp_path):
    truth, start = (
        explicit_arm({"float newton:maxEffort": limit}, PD, "NewtonMaxEffortClampingAPI")
        for limit in (4, 40)
    )
    train, holdout = record(truth, tmp_path)
    stage = start.write(tmp_path / "start.usda")
    report = usdtune.fit(stage, train, tmp_path / "run", "--holdout", holdout)
    layer = tmp_path / "run/tuned.usda"
    assert authored(layer, "newton:maxEffort") == pytest.approx([4] * 3, rel=0.03)
    assert authored(layer, "newton:kp") == [120] * 3
    assert report.get("disturbances", []) == []


@pytest.mark.parametrize("promote", [False, True], ids=["actuators", "promoted-drives"])
def test_delay_comes_back_exactly(usdtune, tmp_path, promote):
    truth = explicit_arm({}, PD, "NewtonActuatorDelayAPI")
    for actuator, steps in zip(truth.others[1:], (7, 3, 12), strict=True):
        actuator.set({"int newton:delaySteps": steps})
    start = arm() if promote else explicit_arm({}, PD)
    for joint in start.joints if promote else []:
        joint.with_drive("angular", 120, 6, effort=1000)
    select = "actuator_command_delay_seconds,joint_friction"
    report, layer = fit(usdtune, tmp_path, truth, start, select, *["--promote"] * promote)
    assert sorted(authored(layer, "newton:delaySteps")) == [3, 7, 12]
    holdout = Recording.read(tmp_path / "1.csv")
    assert replay(import_robot(layer), holdout).recording.position_rmse(holdout) < 2e-4
    assert report["accepted"]


def test_joint_limits(usdtune, tmp_path):
    truth, start = arm(), arm()
    for tree, (low, high) in (truth, (-14, 20)), (start, (-25, 28)):
        tree.joints[1].set({"float physics:lowerLimit": low, "float physics:upperLimit": high})
    _, layer = fit(usdtune, tmp_path, truth, start, "joint_limits:joint1")
    limits = np.degrees(import_robot(layer).model.jnt_range[1])
    np.testing.assert_allclose(limits, [-14, 20], rtol=0.01)


def test_encoder_offset_is_reported_and_not_written(usdtune, tmp_path):
    def misread(recording):
        recording.position[:, 2] += 0.08
        recording.command[:, 2] += 0.08

    train, holdout = record(arm(), tmp_path, misread)
    start = arm()
    start.joints[0].set({"float newton:friction": 0})
    options = ("--holdout", holdout, "--select", "encoder_offset:joint2,joint_friction")
    report = usdtune.fit(start.write(tmp_path / "start.usda"), train, tmp_path / "run", *options)
    (offset,) = (p for p in report["parameters"] if p["param_type"] == "encoder_offset")
    assert abs(offset["final"]) == pytest.approx(0.08, rel=0.05)
    tuned, true = (import_robot(tmp_path / name) for name in ("run/tuned.usda", "true.usda"))
    np.testing.assert_allclose(tuned.mass_matrix(np.zeros(3)), true.mass_matrix(np.zeros(3)))


@pytest.mark.parametrize(
    "optimizer", ["levenberg_marquardt", "cma_es", "bayesian", "gradient_descent"]
)
def test_each_optimizer(usdtune, tmp_path, optimizer):
    start = arm()
    for joint in start.joints:
        joint.set({"float newton:friction": 0.1})
    _, layer = fit(usdtune, tmp_path, arm(), start, "joint_friction", "--optimizer", optimizer)
    truth = import_robot(tmp_path / "true.usda").values("joint_friction")
    np.testing.assert_allclose(import_robot(layer).values("joint_friction"), truth, rtol=0.03)


def test_check_names_what_the_recording_cannot_tell(usdtune, tmp_path):
    # The last joint is a limb of its own, so the others do not shake it.
    tree = arm()
    tree.joints[2].set({"rel physics:body0": tree.links[0].target})
    tree.scene.set({"float physics:gravityMagnitude": 0})

    def hold_still(recording):
        recording.command[:, 2] = recording.position[:, 2] = recording.velocity[:, 2] = 0

    train, _ = record(tree, tmp_path, hold_still)

    def check(select, status):
        inputs = ("--stage", tmp_path / "true.usda", "--telemetry", train, "--select", select)
        return usdtune.json("check", *inputs, status=status)

    report = check("joint_friction,joint_viscous_friction:joint0,joint_damping:joint0", None)
    found = {parameter["name"]: parameter for parameter in report["parameters"]}
    assert found["joint_friction:joint1"]["verdict"] == "identifiable"
    assert found["joint_friction:joint2"]["verdict"] == "not_identifiable"
    assert "joint_viscous_friction:joint0" in found["joint_damping:joint0"]["confounded_with"]
    findings = check("joint_integral_gain:joint1", status=1)["findings"]
    (refusal,) = (finding for finding in findings if finding["severity"] == "error")
    assert "joint_integral_gain" in refusal["message"]


def test_intervals_cover_the_truth(usdtune, data, tmp_path):
    case = panda.panda_case(data, tmp_path)
    robot = import_robot(case.true_stage)
    motion = panda.record(robot, 10, seed=1)
    covered, widths = [], []
    for trial in range(20):
        noisy = motion.as_measured(panda.POSITION_NOISE, panda.VELOCITY_NOISE, seed=100 + trial)
        options = ("--holdout", case.holdout, "--select", ",".join(panda.TRUTH))
        report = usdtune.fit(case.stage, noisy.write(case.train), tmp_path / str(trial), *options)
        for parameter in report["parameters"]:
            truth = panda.TRUTH[parameter["param_type"]][robot.joint_paths.index(parameter["prim"])]
            low, high = parameter["interval_95"]
            covered.append(low <= truth <= high)
            widths.append((high - low) / truth)
    assert len(covered) == 20 * 28
    assert 0.90 <= np.mean(covered) <= 0.99
    assert np.median(widths) < 0.03
