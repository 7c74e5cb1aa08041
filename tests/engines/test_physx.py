"""`--engine physx` against trajectories that the PhysX SDK produced."""

import numpy as np
import pytest

from reference.motion import from_rest
from reference.recording import Recording


@pytest.mark.parametrize(
    "name", ["arm", "arm-tgs4", "arm-frictionless", "arm-pgs", "arm-acceleration", "arm-legacy"]
)
def test_trajectory_of_the_sdk(usdtune, data, tmp_path, name):
    folder = data / "reference/physx"
    theirs = Recording.read(folder / f"{name}.csv")
    commands = from_rest(theirs.joints, theirs.time, theirs.position[0], theirs.command)
    telemetry = commands.write(tmp_path / "commands.csv")

    def error(*options):
        ours = usdtune.simulate(folder / f"{name}.usda", telemetry, *options)
        return np.abs(theirs.position_error(ours)).max()

    assert error("--engine", "physx") < 2e-5
    assert error() < 2e-5, "an asset with only PhysX schemas should choose PhysX"
