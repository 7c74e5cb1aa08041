"""Link masses and mass matrices of the public robots, against Newton's import."""

import numpy as np
import pytest

from reference.binary import data_folder
from reference.newton_import import import_robot

DATA = data_folder()
STAGES = [
    *(f"robots/{line}" for line in (DATA / "robots/INDEX.txt").read_text().splitlines()),
    *sorted(str(path.relative_to(DATA)) for path in DATA.glob("recordings/*/robot/*.usda")),
]
EXCEPTIONS = {}
COMPARABLE = [stage for stage in STAGES if stage not in EXCEPTIONS]


def inspect(usdtune, stage, *options):
    return usdtune.json("inspect", DATA / stage, "--engine", "newton", *options)


@pytest.mark.parametrize("stage", COMPARABLE)
def test_link_masses(usdtune, stage):
    model = import_robot(DATA / stage).newton_model
    theirs = dict(zip(model.body_label, model.body_mass.numpy().tolist(), strict=True))
    ours = {link["path"]: link["mass"] for link in inspect(usdtune, stage)["links"]}
    assert ours == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize("stage", COMPARABLE)
def test_mass_matrix_at_random_poses(usdtune, stage):
    robot = import_robot(DATA / stage)
    names = [joint["name"] for joint in inspect(usdtune, stage)["joints"]]
    assert sorted(names) == sorted(robot.joints)
    order = [robot.joints.index(name) for name in names]
    low, high = np.where(robot.model.jnt_limited, robot.model.jnt_range.T, [[-1], [1]])
    for pose in np.random.default_rng(0).uniform(low, high, (3, len(names))):
        option = ",".join(f"{name}={value}" for name, value in zip(robot.joints, pose, strict=True))
        ours = np.array(inspect(usdtune, stage, "--pose", option)["mass_matrix"])
        theirs = robot.mass_matrix(pose)[np.ix_(order, order)]
        # Against each entry's own joints, so that a heavy base cannot hide a wrong finger.
        scale = np.sqrt(np.outer(theirs.diagonal(), theirs.diagonal()))
        assert np.abs((ours - theirs) / scale).max() < 0.01
