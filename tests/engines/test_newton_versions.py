"""Newton 1.6, which Isaac Lab pins: it loads what usdtune writes, and where it differs is said."""

import pytest

from reference.binary import CHECKOUT
from reference.engines import play
from reference.recording import Recording
from reference.variations import AGREEMENT, Survey, Variation, distance

DEMO = CHECKOUT / "usd-fixtures/demo"
OLD_MOTOR, NEW_MOTOR = "NewtonDCMotorClampingAPI", "NewtonEffortSpeedClampingAPI"
MOTOR = {
    "float newton:saturationEffort": 8,
    "float newton:velocityLimit": 3,
    "float newton:maxMotorEffort": 6,
}


def actuator(properties, *schemas):
    return Variation("actuator", properties, schemas, control="pd")


VARIATIONS = {
    "bias": actuator({"float newton:bias": 3}),
    "new-motor": actuator(MOTOR, NEW_MOTOR),
    "both-motors": actuator(MOTOR, OLD_MOTOR, NEW_MOTOR),
    "default-delay": actuator({}, "NewtonActuatorDelayAPI"),
    "zero-delay": actuator({"int newton:delaySteps": 0}, "NewtonActuatorDelayAPI"),
    "reference": Variation("limited", {"uniform double mjc:ref": 3}, ("MjcJointAPI",)),
    "saturated": Variation("joint", {"float drive:angular:physics:maxForce": 8}, control="drive"),
}


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return Survey(VARIATIONS, tmp_path_factory.mktemp("versions"))


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("new-motor", "newton-version"),
        ("reference", "newton-version"),
        ("default-delay", "ignored-by-engine"),
        # Only a replay shows it, so it is `fit` that says so.
        ("saturated", None),
    ],
)
def test_only_the_older_newton_differs(usdtune, survey, name, code):
    assert survey.error(usdtune, "newton", name) < AGREEMENT
    assert survey.error(usdtune, "newton-1.6", name) > 100 * AGREEMENT
    assert code is None or "1.6" in survey.findings(usdtune, name)[code]


def test_both_drop_the_newer_name_of_the_constant_effort(usdtune, survey):
    assert not survey.is_obeyed("newton", "bias")
    assert not survey.is_obeyed("newton-1.6", "bias")
    assert "`newton:bias`" in survey.findings(usdtune, "bias")["newton-version"]


@pytest.mark.parametrize(
    ("name", "engine", "code", "words"),
    [
        ("both-motors", "newton", "newton-version", "1.9 refuses"),
        ("zero-delay", "newton-1.6", "ignored-by-engine", "1.6 and 1.8 refuse"),
    ],
)
def test_a_refusal_is_foretold(usdtune, survey, name, engine, code, words):
    assert isinstance(survey.outcome(engine, name), str)
    assert words in survey.findings(usdtune, name)[code]


def test_written_layers_move_in_newton_1_6_as_in_usdtune(usdtune, survey, tmp_path):
    delayed = actuator({"int newton:delaySteps": 1} | MOTOR, "NewtonActuatorDelayAPI", OLD_MOTOR)
    delay = "actuator_command_delay_seconds"
    passive = "joint_friction=0.5:2,joint_viscous_friction=0.5:2,joint_armature=0.5:2"
    draws = {
        "passive": (survey.stages["drive"], "--scale", f"{passive},link_mass=0.5:2"),
        "promoted": (
            survey.stages["drive"],
            "--add",
            f"{delay}:joint[01]=0.004:0.008",
            "--promote",
        ),
        "undelayed": (delayed.write(tmp_path / "delayed.usda"), "--scale", f"{delay}=0.01:0.02"),
    }
    layers = []
    for name, (stage, *options) in draws.items():
        usdtune("randomize", "--stage", stage, "--count", 1, "--out", tmp_path / name, *options)
        layers += (tmp_path / name).glob("*.usda")
    assert "delaySteps = None" in layers[2].read_text()
    for layer, theirs in play("newton-1.6", survey.commands, layers).items():
        assert isinstance(theirs, Recording), theirs
        assert distance(theirs, usdtune.simulate(layer, survey.commands)) < AGREEMENT, layer


def test_a_fit_for_isaac_lab_has_its_reported_error_there(usdtune, tmp_path):
    options = ("--holdout", DEMO / "holdout.csv", "--isaac-lab", "--actuator-runtime", "mixed")
    options += ("--also", "mujoco,physx")
    report = usdtune.fit(DEMO / "arm.usda", DEMO / "train.csv", tmp_path / "run", *options)
    holdout = Recording.read(DEMO / "holdout.csv")
    commands = holdout.write(tmp_path / "holdout.csv")
    (motion,) = play("isaac-lab", commands, [tmp_path / "run/tuned.usda"]).values()
    reported = report["validation_comparison"]["overall"]["position"]["tuned"]
    assert motion.position_rmse(holdout) == pytest.approx(reported, rel=0.02)
