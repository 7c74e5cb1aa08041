"""`NewtonActuator` prims against Newton's own actuators, stepped by MuJoCo."""

import numpy as np
import pytest

from reference.authoring import Tree
from reference.compare import compare, exercise
from reference.newton_import import import_robot

GAINS = {"float newton:kp": 120, "float newton:kd": 6}
PARTS = {
    "pd": ("NewtonPDControlAPI", GAINS),
    "biased": ("NewtonPDControlAPI", GAINS | {"float newton:constEffort": 2.5}),
    "pid": ("NewtonPIDControlAPI", GAINS | {"float newton:ki": 300}),
    "windup": ("NewtonPIDControlAPI", {"float newton:integralMax": 0.01}),
    "late": ("NewtonActuatorDelayAPI", {"int newton:delaySteps": 1}),
    "later": ("NewtonActuatorDelayAPI", {"int newton:delaySteps": 7}),
    "cap": ("NewtonMaxEffortClampingAPI", {"float newton:maxEffort": 9}),
    "motor": (
        "NewtonDCMotorClampingAPI",
        {
            "float newton:saturationEffort": 25,
            "float newton:velocityLimit": 1.5,
            "float newton:maxMotorEffort": 18,
        },
    ),
    "table": (
        "NewtonPositionBasedClampingAPI",
        {
            "float[] newton:lookupPositions": [-0.1, 0, 0.15],
            "float[] newton:lookupEfforts": [8, 20, 12],
        },
    ),
}


def arm(parts, folder):
    """The middle joint keeps its drive, so that both kinds of control run together."""
    tree = Tree("RRR", seed=1, branching=False)
    for joint in tree.joints[::2]:
        actuator = tree.add("NewtonActuator", {"rel newton:targets": joint.without_drive().target})
        for schema, properties in (PARTS[part] for part in parts):
            actuator.set(properties, schema)
    return tree.write(folder / f"{'-'.join(parts)}.usda")


@pytest.mark.parametrize(
    "parts",
    [
        "pd",
        "biased",
        "pid",
        "pid windup",
        "pd late",
        "pid later",
        "pd cap",
        "pd motor",
        "pd table",
        "pid windup later motor table cap",
    ],
)
def test_actuator(usdtune, tmp_path, parts):
    stage = arm(parts.split(), tmp_path)
    robot = import_robot(stage)
    commands = exercise(robot, 0.25)
    result = compare(usdtune, stage, robot, commands, tmp_path)
    assert result.error < 1e-5
    if simpler := parts.split()[:-1]:
        without_last = usdtune.simulate(arm(simpler, tmp_path), tmp_path / "commands.csv")
        assert without_last.position_rmse(result.ours) > 1e-4


@pytest.mark.parametrize("parts", ["pd motor cap", "pd cap motor"])
def test_order_of_the_clamps_at_overspeed(usdtune, tmp_path, parts):
    stage = arm(parts.split(), tmp_path)
    robot = import_robot(stage)
    commands = exercise(robot, 0.25)
    commands.velocity[0] = 6
    result = compare(usdtune, stage, robot, commands, tmp_path)
    braking = result.theirs.recording.effort[0, 0]
    np.testing.assert_allclose(braking, -9 if parts.endswith("cap") else -18, rtol=1e-6)
    assert result.error < 1e-5


def test_newtons_own_test_asset(usdtune, data, tmp_path):
    stage = data / "robots/newton_actuator/actuator_test.usda"
    robot = import_robot(stage)
    # Its first link is so light that the explicit damping chatters between the effort limits,
    # which magnifies Newton's 32-bit rounding. A shorter step is stable.
    robot = robot.with_timestep(1e-4)
    commands = exercise(robot, 0.3)
    assert compare(usdtune, stage, robot, commands, tmp_path, "--timestep", 1e-4).error < 1e-5


def test_newton_takes_a_layer_that_removes_a_delay(usdtune, tmp_path):
    """Newton refuses `newton:delaySteps = 0`, so no delay has to be no delay schema."""
    stage = arm(["pd", "later"], tmp_path)
    no_delay = "actuator_command_delay_seconds:joint[02]=0:0.001"
    usdtune(
        "randomize", "--stage", stage, "--count", 1, "--scale", no_delay, "--out", tmp_path / "out"
    )
    assert all(
        actuator.command_interface is not None
        for actuator in import_robot(stage).newton_model.actuators
    )
    actuators = import_robot(tmp_path / "out/sample_0000.usda").newton_model.actuators
    assert actuators
    assert all(actuator.command_interface is None for actuator in actuators)
