"""`usdtune simulate` and MuJoCo on the same commands."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from reference.binary import Usdtune
from reference.motion import from_rest, jumps, multisine, sample_times
from reference.recording import Recording
from reference.replay import Controller, Replay, replay
from reference.robot import Robot


@dataclass(frozen=True)
class Comparison:
    ours: Recording
    theirs: Replay

    @property
    def error(self) -> float:
        """The largest difference in position, rad or m."""
        return float(np.abs(self.theirs.recording.position_error(self.ours)).max())


def exercise(robot: Robot, reach: ArrayLike, center: ArrayLike = 0.0, seed: int = 0) -> Recording:
    """Three seconds of commands within `center ± reach`: jumps, with a slow wander on top."""
    time, count = sample_times(3, 100), len(robot.joints)
    motion = 0.8 * jumps(time, count, 0.6, seed) + 0.2 * multisine(time, count, (0.7, 2.0), seed)
    start = np.broadcast_to(center, count).astype(float)
    return from_rest(robot.joints, time, start, start + motion * np.asarray(reach))


def compare(
    usdtune: Usdtune,
    stage: Path,
    robot: Robot,
    commands: Recording,
    folder: Path,
    *options: object,
    controller: Controller | None = None,
) -> Comparison:
    theirs = replay(robot, commands, controller)
    if np.ptp(theirs.recording.position, axis=0).min() < 1e-3:
        raise AssertionError("a joint hardly moves in MuJoCo, so agreement would prove little")
    ours = usdtune.simulate(stage, commands.write(folder / "commands.csv"), *options)
    return Comparison(ours, theirs)
