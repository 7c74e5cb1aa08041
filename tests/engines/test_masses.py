"""Link masses and mass matrices of the public robots, against Newton's import."""

import numpy as np
import pytest
from pxr import UsdGeom

from reference.binary import data_folder
from reference.newton_import import newton_builder, open_stage, robot_of

DATA = data_folder()
STAGES = [
    *(f"robots/{line}" for line in (DATA / "robots/INDEX.txt").read_text().splitlines()),
    *sorted(str(path.relative_to(DATA)) for path in DATA.glob("recordings/*/robot/*.usda")),
]
# A closed loop, which neither side turns into a tree.
FOUR_BAR = "robots/newton_fourbar/boxes_fourbar.usda"


def inspect(usdtune, stage, *options):
    return usdtune.json("inspect", DATA / stage, "--engine", "newton", *options)


def bodies_and_joints(stage):
    """Mimics and actuators play no part in masses. Newton refuses the Dobot's mimic of a mimic,
    and a motor whose schemas are newer than those installed."""
    opened = open_stage(DATA / stage)
    for prim in [prim for prim in opened.Traverse() if prim.GetTypeName() == "NewtonActuator"]:
        prim.SetActive(False)
    for prim in opened.Traverse():
        for schema in prim.GetPrimTypeInfo().GetAppliedAPISchemas():
            if "Mimic" in schema:
                prim.RemoveAppliedSchema(schema)
    return opened


@pytest.mark.parametrize("stage", STAGES)
def test_link_masses(usdtune, stage):
    builder, _ = newton_builder(bodies_and_joints(stage))
    theirs = dict(zip(builder.body_label, builder.body_mass, strict=True))
    ours = {link["path"]: link["mass"] for link in inspect(usdtune, stage)["links"]}
    assert ours == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize("stage", [stage for stage in STAGES if stage != FOUR_BAR])
def test_mass_matrix_at_random_poses(usdtune, stage):
    opened = bodies_and_joints(stage)
    robot = robot_of(opened)
    # Newton keeps the stage's lengths. The one stage in centimetres has only a revolute joint.
    to_si = UsdGeom.GetStageMetersPerUnit(opened) ** 2
    names = [joint["name"] for joint in inspect(usdtune, stage)["joints"]]
    assert sorted(names) == sorted(robot.joints)
    order = [robot.joints.index(name) for name in names]
    low, high = np.where(robot.model.jnt_limited, robot.model.jnt_range.T, [[-1], [1]])
    for pose in np.random.default_rng(0).uniform(low, high, (3, len(names))):
        option = ",".join(f"{name}={value}" for name, value in zip(robot.joints, pose, strict=True))
        ours = np.array(inspect(usdtune, stage, "--pose", option)["mass_matrix"])
        theirs = to_si * robot.mass_matrix(pose)[np.ix_(order, order)]
        # Against each entry's own joints, so that a heavy base cannot hide a wrong finger.
        scale = np.sqrt(np.outer(theirs.diagonal(), theirs.diagonal()))
        assert np.abs((ours - theirs) / scale).max() < 0.01
