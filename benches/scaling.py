"""Times large fits, beside the first release and beside smaller ones, and prints the ratios.

Usage: tests/engines/python benches/scaling.py [--only PART ...] [--keep FOLDER]

It builds the release binary unless USDTUNE_BIN names one, and the first release unless
USDTUNE_FIRST_BIN does. Both run with AVX2. Times are CPU seconds on one thread, except the G1's.
The recordings are simulated with MuJoCo, but for the SO-101's.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from reference import panda
from reference.authoring import Tree, overlay
from reference.binary import CHECKOUT, Usdtune, data_folder
from reference.motion import from_rest, multisine, sample_times
from reference.newton_import import import_robot
from reference.recording import Array, Recording
from reference.replay import replay
from reference.robot import Robot

FIRST_RELEASE = "469f2ec"
SELECTION = ("--select", "joint_friction,joint_viscous_friction,joint_armature,joint_stiffness")
G1_GAINS = (40, 1)


@dataclass(frozen=True)
class Run:
    cpu_seconds: float
    wall_seconds: float
    megabytes: float
    output: Any

    def holdout(self) -> str:
        change = self.output["validation_comparison"]["overall"]["position"]
        return f"{change['tuned']:.4g}"


def run(binary: Path, *arguments: object, threads: int = 1) -> Run:
    command = [binary, *arguments, "--threads", threads, "--format", "json"]
    with tempfile.NamedTemporaryFile("r") as usage:
        # A child's own peak would include this script's memory at the fork.
        timer = ["/usr/bin/time", "--quiet", "--format", "%U %S %M", "--output", usage.name]
        start = time.perf_counter()
        done = subprocess.run(
            [*timer, *map(str, command)],
            env=os.environ | {"USDTUNE_SIMD": "avx2"},
            capture_output=True,
            text=True,
            check=False,
        )
        wall = time.perf_counter() - start
        if done.returncode not in (0, 1):
            raise RuntimeError(done.stderr)
        user, system, kib = map(float, usage.read().split())
    return Run(user + system, wall, kib * 1024 / 1e6, json.loads(done.stdout))


def row(work: str, peer: str, theirs: Run, ours: Run, evidence: str = "") -> str:
    times = f"{theirs.cpu_seconds:.3g} s | {ours.cpu_seconds:.3g} s"
    ratio = theirs.cpu_seconds / ours.cpu_seconds
    return f"| {work} | {peer} | {times} | {ratio:.3g} | {evidence} |"


def errors(theirs: Run, ours: Run) -> str:
    return f"holdout RMSE {theirs.holdout()} and {ours.holdout()} rad"


def record(robot: Robot, center: Array, reach: Array, seconds: float, seed: int) -> Recording:
    times = sample_times(seconds, 250)
    motion = reach * multisine(times, len(center), (0.3, 0.9, 2.3), seed)
    commands = from_rest(robot.joints, times, center, center + motion)
    return replay(robot, commands).recording.as_measured(1e-4, 5e-3, seed)


@dataclass
class Benchmark:
    ours: Path
    first: Path
    data: Path
    folder: Path
    runs: dict[tuple[object, ...], Run] = field(default_factory=dict)

    def once(self, binary: Path, command: str, *options: object, threads: int = 1) -> Run:
        key = (binary, command, *options, threads)
        if key not in self.runs:
            out = ("--out", tempfile.mkdtemp(dir=self.folder)) if command == "fit" else ()
            self.runs[key] = run(binary, command, *options, *out, threads=threads)
        return self.runs[key]

    def tree(self, joints: int, command: str) -> tuple[object, ...]:
        """A branching tree whose asset has half its friction and armature, with 10 s of motion."""
        stage, train, holdout = (
            self.folder / f"tree{joints}{end}" for end in (".usda", "-train.csv", "-holdout.csv")
        )
        if not stage.exists():
            real = Tree("R" * joints, seed=1)
            for joint in real.joints:
                joint.with_drive("angular", 60 * joints, 3 * joints, 100 * joints)
            truth = import_robot(real.write(self.folder / f"tree{joints}-real.usda"))
            for path, seconds, seed in ((train, 10, 1), (holdout, 3, 2)):
                record(truth, np.zeros(joints), np.full(joints, 0.2), seconds, seed).write(path)
            edits = {
                f"{path}.newton:{name}": 0.5 * value
                for name in ("friction", "armature")
                for path, value in zip(
                    truth.joint_paths, truth.values(f"joint_{name}"), strict=True
                )
            }
            overlay(stage, self.folder / f"tree{joints}-real.usda", edits)
        held_out = ("--holdout", holdout) if command == "fit" else ()
        return ("--stage", stage, "--telemetry", train, *held_out, *SELECTION)

    def trees(self) -> Iterator[str]:
        for command in ("check", "fit"):
            options = self.tree(40, command)
            theirs, ours = (self.once(own, command, *options) for own in (self.first, self.ours))
            evidence = errors(theirs, ours) if command == "fit" else ""
            yield row(
                f"`{command}` of a tree of 40 joints", "first release", theirs, ours, evidence
            )

    def joints(self) -> Iterator[str]:
        for command in ("check", "fit"):
            large, small = (self.once(self.ours, command, *self.tree(n, command)) for n in (70, 7))
            yield row(f"`{command}` of a tree of 7 joints", "70 joints", large, small)

    def so101(self, *trains: Path) -> tuple[object, ...]:
        folder = self.data / "recordings/so101"
        telemetry = [word for own in trains for word in ("--telemetry", own)]
        holdout = ("--holdout", folder / "holdout.csv")
        return ("--stage", folder / "robot/so101.usda", *telemetry, *holdout)

    def servo(self) -> Iterator[str]:
        inputs = self.so101(self.data / "recordings/so101/train.csv")
        options = (*inputs, "--recipe", "hobby_servo", "--promote")
        theirs, ours = (self.once(own, "fit", *options) for own in (self.first, self.ours))
        yield row("SO-101, `hobby_servo`", "first release", theirs, ours, errors(theirs, ours))

    def recordings(self) -> Iterator[str]:
        """Copies of one recording, each with noise of its own."""
        whole, copies = Recording.read(self.data / "recordings/so101/train.csv"), []
        for seed in range(40):
            noise = np.random.default_rng(seed).normal(0, 2e-4, whole.position.shape)
            noisy = replace(whole, position=whole.position + noise)
            copies.append(noisy.write(self.folder / f"so101-{seed}.csv"))
        many, few = (self.once(self.ours, "fit", *self.so101(*copies[:n])) for n in (40, 4))
        yield row("SO-101, 4 recordings", "40 recordings", many, few, errors(many, few))

    def excite(self) -> Iterator[str]:
        stage = panda.panda_stage(self.data, self.folder / "panda.usda", panda.TRUTH)
        runs = []
        for binary in (self.first, self.ours):
            out = Path(tempfile.mkdtemp(dir=self.folder))
            options = ("--stage", stage, "--seconds", 6, "--max-velocity", 2, "--out", out)
            runs.append(run(binary, "excite", *options))
        theirs, ours = (
            {own["name"]: own["interval_95"] for own in each.output["parameters"]} for each in runs
        )
        both = [name for name in ours if ours[name] and theirs.get(name)]
        ratio = np.exp(np.mean([np.log(np.ptp(ours[own]) / np.ptp(theirs[own])) for own in both]))
        evidence = f"predicted intervals {ratio:.2f} times as wide"
        yield row("`excite`, 6 s of the Panda", "first release", runs[0], runs[1], evidence)

    def g1(self) -> Iterator[str]:
        stage = self.data / "robots/mjc_g1/g1.usda"
        train, holdout = self.folder / "g1-train.csv", self.folder / "g1-holdout.csv"
        if not train.exists():
            paths = import_robot(stage).joint_paths
            friction = np.random.default_rng(1).uniform(0.05, 0.6, len(paths))
            edits = {f"{p}.newton:friction": own for p, own in zip(paths, friction, strict=True)}
            real = overlay(self.folder / "g1-real.usda", stage, edits)
            truth = import_robot(real).with_gains(*G1_GAINS)
            low, high = truth.model.jnt_range.T
            reach = np.minimum(high - low, 2) / 5
            for path, seconds, seed in ((train, 20, 1), (holdout, 4, 2)):
                record(truth, (low + high) / 2, reach, seconds, seed).write(path)
        options = ("--stage", stage, "--telemetry", train, "--holdout", holdout)
        gains = ("--gains", ",".join(map(str, G1_GAINS)))
        ours = self.once(self.ours, "fit", *options, *gains, threads=2)
        evidence = f"{ours.megabytes:.0f} MB; holdout RMSE {ours.holdout()} rad"
        work = "G1, default fit, wall time on two threads"
        yield f"| {work} | | | {ours.wall_seconds:.3g} s | | {evidence} |"


def first_release() -> Path:
    if given := os.environ.get("USDTUNE_FIRST_BIN"):
        return Path(given)
    source = CHECKOUT / "target/first-release"
    source.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=CHECKOUT)
    subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    build = ["cargo", "build", "--release", "--locked", "--target-dir", "target"]
    subprocess.run(build, cwd=source, check=True)
    return source / "target/release/usdtune"


def main() -> None:
    parts = ("trees", "joints", "servo", "recordings", "excite", "g1")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--keep", type=Path, help="where the inputs stay, for a profiler")
    arguments = parser.parse_args()
    if "USDTUNE_BIN" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=CHECKOUT, check=True)
    # Newton warns about contact settings, which play no part here.
    warnings.simplefilter("ignore", UserWarning)
    print("| Work | Peer | Peer's time | usdtune's time | Ratio | Check (peer, then usdtune) |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        benchmark = Benchmark(Usdtune.find().path, first_release(), data_folder(), folder)
        for part in arguments.only:
            for line in getattr(benchmark, part)():
                print(line, flush=True)


if __name__ == "__main__":
    main()
