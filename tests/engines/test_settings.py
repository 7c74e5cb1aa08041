"""Each setting that an engine obeys is simulated or named, with the versions that obey it."""

import pytest

from reference.variations import AGREEMENT, Survey, Variation

FLAGS = "actuation clampctrl constraint damper equality frictionloss limit refsafe spring"


def setting(prim, declaration, value, *schemas, control="servo"):
    variation = Variation(prim, {declaration: value}, schemas, control)
    return declaration.split()[-1], variation


SETTINGS = dict(
    [
        *(setting("scene", f"uniform bool mjc:flag:{flag}", 0) for flag in FLAGS.split()),
        setting("scene", "uniform int[] mjc:option:actuatorgroupdisable", [0]),
        setting("scene", "uniform double mjc:option:density", 1000),
        setting("scene", "uniform double mjc:option:viscosity", 5),
        setting("scene", "uniform int mjc:option:noslip_iterations", 5),
        setting("scene", "uniform int mjc:option:iterations", 1),
        setting("scene", "uniform int newton:maxSolverIterations", 1),
        setting("scene", "uniform double mjc:option:tolerance", 100),
        setting("scene", "uniform double mjc:compiler:boundMass", 3),
        setting("scene", "uniform double mjc:compiler:boundInertia", 0.1),
        setting("scene", "uniform double mjc:compiler:setTotalMass", 20),
        setting("scene", "uniform token mjc:compiler:inertiaFromGeom", '"true"'),
        setting("scene", "float newton:joint_drive_gains_scaling", 2, control="drive"),
        setting("collider", "uniform bool mjc:shellinertia", 1, "MjcCollisionAPI"),
        setting("joint", "uniform double[] mjc:springdamper", [0.1, 1]),
        setting("actuator", "uniform double mjc:armature", 0.3),
        setting("actuator", "uniform double mjc:damping", 3),
        setting("actuator", "uniform double[] mjc:dampingPoly", [3, 1]),
        setting("actuator", "uniform double mjc:delay", 0.02),
    ]
)
SETTINGS["mjc:actuatorfrcrange:max"] = Variation(
    "tendon",
    {"uniform double mjc:actuatorfrcrange:min": -5, "uniform double mjc:actuatorfrcrange:max": 5},
    control="tendon",
)
SETTINGS["newton:massModel"] = Variation(
    "collider",
    {"uniform token newton:massModel": '"shell"', "float newton:shellThickness": 0.01},
    ("NewtonMassAPI",),
)
CASES = [
    (engine, name)
    for engine in ("newton", "mujoco")
    for name, variation in SETTINGS.items()
    if engine == "newton" or variation.control != "drive"
]


def stem(name):
    return name.replace(":", "_")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    variations = {stem(name): variation for name, variation in SETTINGS.items()}
    return Survey(variations, tmp_path_factory.mktemp("settings"))


@pytest.mark.parametrize("engine", ["newton", "mujoco"])
def test_the_unvaried_arm_is_simulated_without_a_finding(usdtune, survey, engine):
    assert survey.findings(usdtune, "servo", "--engine", engine) == {}
    assert survey.error(usdtune, engine, "servo", "--engine", engine) < AGREEMENT


@pytest.mark.parametrize(("engine", "name"), CASES)
def test_a_setting_is_named_if_and_only_if_it_is_obeyed(usdtune, survey, engine, name):
    found = survey.findings(usdtune, stem(name), "--engine", engine)
    left_out = found.get("not-simulated", "") + found.get("unsupported", "")
    is_obeyed = survey.is_obeyed(engine, stem(name))
    assert (f"`{name}`" in left_out) == is_obeyed, found
    if not is_obeyed:
        assert survey.error(usdtune, engine, stem(name), "--engine", engine) < AGREEMENT
        assert not name.startswith("mjc:") or f"`{name}`" in found["ignored-by-engine"]
    elif engine == "newton":
        assert ("and later" in left_out) != survey.is_obeyed("newton-1.6", stem(name)), found
