"""`--isaac-lab` against the Newton that Isaac Lab pins, with the schema resolvers that it passes.

Isaac Lab itself is not run.
"""

import pytest

from reference.variations import AGREEMENT, Survey, Variation

ISAAC_LAB = ("--engine", "newton", "--isaac-lab", "--actuator-runtime", "mixed")
PHYSX_ARMATURE = {"float physxJoint:armature": 0.4}
MJC_ARMATURE = {"uniform double mjc:armature": 0.2}
PHYSX_LIMIT = {"float physxLimit:angular:stiffness": 10, "float physxLimit:angular:damping": 0.5}
NEWTON_LIMIT = {"float newton:limitStiffness": 30, "float newton:limitDamping": 0.2}

# What the default resolver reads otherwise.
FALLBACKS = {
    "physx-before-mjc": Variation("joint", PHYSX_ARMATURE | MJC_ARMATURE, without="newton:arm"),
    "mjc-armature": Variation("joint", MJC_ARMATURE, without="newton:armature"),
    "mjc-friction": Variation("joint", {"uniform double mjc:frictionloss": 3}, without="newton:f"),
    "mjc-damping": Variation("joint", {"uniform double mjc:damping": 3}, without="newton:d"),
    "physx-limit": Variation("limited", PHYSX_LIMIT),
    "physx-hard-limit": Variation("limited", dict.fromkeys(PHYSX_LIMIT, 0)),
    "mjc-limit": Variation("limited", schemas=("MjcJointAPI",)),
}
NEWTONS_OWN = {
    "newton-first": Variation("joint", PHYSX_ARMATURE | MJC_ARMATURE),
    "newton-limit": Variation("limited", PHYSX_LIMIT | NEWTON_LIMIT, ("MjcJointAPI",)),
}
CAP = {"uniform double mjc:actuatorfrcrange:min": -5, "uniform double mjc:actuatorfrcrange:max": 5}


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    variations = FALLBACKS | NEWTONS_OWN | {"joint-cap": Variation("joint", CAP)}
    return Survey(variations, tmp_path_factory.mktemp("resolvers"))


@pytest.mark.parametrize("name", FALLBACKS | NEWTONS_OWN)
def test_the_order_of_the_resolvers(usdtune, survey, name):
    assert survey.error(usdtune, "isaac-lab", name, *ISAAC_LAB) < AGREEMENT
    without = survey.error(usdtune, "isaac-lab", name, "--engine", "newton")
    assert (without > 100 * AGREEMENT) == (name in FALLBACKS)


def test_a_joints_own_cap_depends_on_the_version(usdtune, survey):
    assert survey.error(usdtune, "isaac-lab", "joint-cap", *ISAAC_LAB) < AGREEMENT
    assert survey.is_obeyed("isaac-lab-1.9", "joint-cap")
    assert "1.9 obeys it" in survey.findings(usdtune, "joint-cap", *ISAAC_LAB)["newton-version"]
