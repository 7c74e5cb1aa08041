"""Times usdtune and its peers on the same work, in one run, and prints the ratios.

Usage: tests/engines/python benches/peers.py [--only PART ...]

That command installs the peers and builds the release binary, unless USDTUNE_BIN names one.
The robots and recordings are those of the second suite. Keep the machine otherwise idle.
"""

import argparse
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from peer_tools import Regressor, Rollout, Values, newton_seconds, scipy_fit, sysid_fit, timed
from reference import panda
from reference.authoring import overlay
from reference.binary import CHECKOUT, Usdtune, data_folder
from reference.efforts import effort_rmse
from reference.motion import from_rest, multisine, sample_times
from reference.newton_import import import_robot
from reference.recording import Recording
from reference.replay import replay
from reference.robot import Robot

CANDIDATES, STEPS = 16, 800
# The G1's asset has motors, which take these gains on both sides.
G1_GAINS = (40, 1)


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    peer_seconds: float
    our_seconds: float
    evidence: str = ""

    def __str__(self) -> str:
        times = f"{self.peer_seconds:.4g} s | {self.our_seconds:.4g} s"
        ratio = self.peer_seconds / self.our_seconds
        return f"| {self.work} | {self.peer} | {times} | {ratio:.3g}x | {self.evidence} |"


@dataclass(frozen=True)
class Batch:
    """A robot with friction, and `STEPS` steps of its motion."""

    stage: Path
    robot: Robot
    telemetry: Path
    options: tuple[str, ...]


@dataclass(frozen=True)
class Benchmark:
    usdtune: Usdtune
    data: Path
    folder: Path

    def batch(self, name: str) -> Batch:
        stage = self.folder / f"batch-{name}.usda"
        if name == "Panda":
            panda.panda_stage(self.data, stage, panda.TRUTH)
        else:
            assets = {"Go2": "recordings/go2/robot/go2.usda", "G1": "robots/mjc_g1/g1.usda"}
            base = self.data / assets[name]
            joints = import_robot(base).joint_paths
            overlay(stage, base, {f"{joint}.newton:friction": 0.1 for joint in joints})
        robot = import_robot(stage).with_gains(*G1_GAINS)
        options = ("--gains", ",".join(map(str, G1_GAINS))) if name == "G1" else ()
        low, high = robot.model.jnt_range.T
        time = sample_times(STEPS * robot.model.opt.timestep, 1 / robot.model.opt.timestep)
        motion = multisine(time, len(low), (0.5, 1.1, 2.3), seed=1) * np.minimum(high - low, 2) / 5
        commands = from_rest(robot.joints, time, (low + high) / 2, (low + high) / 2 + motion)
        # Noise gives both sides an error to agree on.
        recording = replay(robot, commands).recording.as_measured(1e-4, 5e-3, seed=1)
        return Batch(stage, robot, recording.write(stage.with_suffix(".csv")), options)

    def bench(self, batch: Batch, candidates: int = CANDIDATES, threads: int = 1) -> Any:
        inputs = ("--stage", batch.stage, "--telemetry", batch.telemetry, *batch.options)
        return self.usdtune.json("bench", *inputs, "--candidates", candidates, "--threads", threads)

    def fit(self, stage: Path, train: Path, holdout: Path, *options: object) -> tuple[float, Path]:
        """The seconds of the whole process, and its layer."""
        inputs = ("--stage", stage, "--telemetry", train, "--holdout", holdout)

        def run() -> Path:
            out = Path(tempfile.mkdtemp(dir=self.folder))
            self.usdtune("fit", *inputs, *options, "--out", out)
            return out / "tuned.usda"

        return timed(run, repeats=5)

    def fit_panda(self, case: panda.PandaCase, *options: object) -> tuple[float, Values]:
        selection = ("--select", ",".join(panda.TRUTH))
        seconds, layer = self.fit(case.stage, case.train, case.holdout, *selection, *options)
        return seconds, {name: import_robot(layer).values(name) for name in panda.TRUTH}

    def rollout(self) -> Iterator[Row]:
        for name in ("Panda", "Go2", "G1"):
            yield self._rollout(name)

    def _rollout(self, name: str) -> Row:
        batch = self.batch(name)
        engine = Rollout(batch.robot, Recording.read(batch.telemetry))
        friction = batch.robot.values("joint_friction")
        scales = np.linspace(1, 1.3, CANDIDATES)
        models = [engine.model({"joint_friction": friction * scale}) for scale in scales]
        seconds, states = timed(lambda: engine.states(models), repeats=7)
        ours = self.bench(batch)
        errors = _rms(engine.position_error(states[0])), ours["position_rmse"][0]
        return Row(
            f"{name}, {CANDIDATES} candidates x {STEPS} steps, one thread",
            "MuJoCo rollout",
            seconds,
            ours["seconds_per_batch"],
            "RMSE of the asset: {:.4g} and {:.4g} rad".format(*errors),
        )

    def newton(self) -> Iterator[Row]:
        batch = self.batch("Panda")
        yield Row(
            f"Panda, {CANDIDATES} candidates x {STEPS} steps, one thread",
            "Newton on the CPU",
            CANDIDATES * newton_seconds(batch.robot, Recording.read(batch.telemetry)),
            self.bench(batch)["seconds_per_batch"],
            f"Newton's time is {CANDIDATES} times that of one candidate",
        )

    def sysid(self) -> Iterator[Row]:
        case = panda.panda_case(self.data, self.folder)
        start = {name: np.array(values) for name, values in panda.START.items()}
        # The peer's bounds are relative to its start, so it cannot start from zero.
        start["joint_friction"] += 0.5
        peer_seconds, theirs = sysid_fit(
            import_robot(case.stage), Recording.read(case.train), start
        )
        our_seconds, ours = self.fit_panda(case)
        worst = [
            max(np.abs(found[name] / truth - 1).max() for name, truth in panda.TRUTH.items())
            for found in (theirs, ours)
        ]
        yield Row(
            "Panda, fit of 28 values, all cores",
            "mujoco.sysid",
            peer_seconds,
            our_seconds,
            "worst value off by {:.2%} and {:.2%}".format(*worst),
        )

    def go2(self) -> Iterator[Row]:
        start = {"joint_friction": 0.2, "joint_viscous_friction": 0.1, "joint_armature": 0.01}
        yield self._recorded_fit("go2", start | {"joint_stiffness": 20.0})

    def so101(self) -> Iterator[Row]:
        # SciPy does not leave the stock stiffness, so it gets a start near the answer.
        start = {"joint_friction": 0.05, "joint_viscous_friction": 0.6, "joint_armature": 0.03}
        yield self._recorded_fit("so101", start | {"joint_stiffness": 15.0}, drive_damping=False)

    def _recorded_fit(self, name: str, start: dict[str, float], drive_damping: bool = True) -> Row:
        folder = self.data / "recordings" / name
        stage, train, holdout = (
            folder / f for f in (f"robot/{name}.usda", "train.csv", "holdout.csv")
        )
        robot, held_out = import_robot(stage), Recording.read(holdout)
        if not drive_damping:
            robot = robot.copy()
            robot.model.actuator_biasprm[:, 2] = 0
        first = {key: np.full(len(robot.joints), value) for key, value in start.items()}
        recording = Recording.read(train)
        peer_seconds, found = timed(lambda: scipy_fit(robot, recording, first))
        judge = Rollout(robot, held_out)
        theirs = _rms(judge.position_error(judge.states([judge.model(found)])[0]))
        our_seconds, layer = self.fit(stage, train, holdout)
        ours = replay(import_robot(layer), held_out).recording.position_rmse(held_out)
        evidence = f"holdout RMSE {theirs:.3g} and {ours:.3g} rad"
        work = f"{name} recording, default fit"
        return Row(work, "SciPy and MuJoCo, one thread", peer_seconds, our_seconds, evidence)

    def regressor(self) -> Iterator[Row]:
        folder, cutoff = self.data / "recordings/tx40", 30
        stage, train, holdout = (
            folder / f for f in ("robot/tx40.usda", "train.csv", "holdout.csv")
        )
        peer, held_out = Regressor(import_robot(stage), cutoff), Recording.read(holdout)
        recording = Recording.read(train)
        peer_seconds, found = timed(lambda: peer.fit(recording), repeats=3)
        matrix, effort = peer.system(held_out)
        options = ("--recipe", "full_inertial_inair", "--torque-semantics", "actuator")
        our_seconds, layer = self.fit(stage, train, holdout, *options)
        errors = _rms(matrix @ found - effort), effort_rmse(import_robot(layer), held_out, cutoff)
        yield Row(
            "tx40 recording, inertial fit of efforts",
            "Pinocchio regressor and unconstrained least squares",
            peer_seconds,
            our_seconds,
            "holdout RMSE {:.3g} and {:.3g} N m".format(*errors),
        )

    def threads(self) -> Iterator[Row]:
        batch, case = self.batch("Panda"), panda.panda_case(self.data, self.folder)
        one, two = (self.bench(batch, 256, threads) for threads in (1, 2))
        yield Row(
            f"Panda, 256 candidates x {STEPS} steps, two threads",
            "usdtune, one thread",
            one["seconds_per_batch"],
            two["seconds_per_batch"],
            _identical(one["position_rmse"], two["position_rmse"]),
        )
        one, two = (self.fit_panda(case, "--threads", threads) for threads in (1, 2))
        evidence = _identical(list(one[1].values()), list(two[1].values()))
        work = "Panda, fit of 28 values, two threads"
        yield Row(work, "usdtune, one thread", one[0], two[0], evidence)

    def samples(self) -> Iterator[Row]:
        case = panda.panda_case(self.data, self.folder)
        motion = panda.record(import_robot(case.true_stage), 100, seed=1)
        noisy = motion.as_measured(panda.POSITION_NOISE, panda.VELOCITY_NOISE, seed=1)
        longer = replace(case, train=noisy.write(self.folder / "longer.csv"))
        long, short = (self.fit_panda(each)[0] for each in (longer, case))
        yield Row("Panda, fit of 28 values to 10 s", "usdtune, to 100 s", long, short)


def _rms(errors: Any) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def _identical(one: Any, other: Any) -> str:
    return "identical results" if np.array_equal(one, other) else "RESULTS DIFFER"


def main() -> None:
    parts = ("rollout", "newton", "sysid", "go2", "so101", "regressor", "threads", "samples")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    if "USDTUNE_BIN" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=CHECKOUT, check=True)
    # Newton warns about contact settings, which play no part here.
    warnings.simplefilter("ignore", UserWarning)
    print("| Work | Peer | Peer's time | usdtune's time | Ratio | Check (peer, then usdtune) |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for part in chosen:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            for row in getattr(Benchmark(Usdtune.find(), data_folder(), folder), part)():
                print(row, flush=True)


if __name__ == "__main__":
    main()
