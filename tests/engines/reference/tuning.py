"""Runs to apply: a copy of a robot, fitted to recordings of itself with added friction."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pxr import Usd

from reference.authoring import overlay
from reference.binary import Usdtune
from reference.motion import from_rest, multisine, sample_times

PHYSICS = ("drive:", "limit:", "mjc:", "newton:", "physics:", "physx")


@dataclass(frozen=True)
class Case:
    """The asset lies in a folder of its own, beside the recordings and the run."""

    asset: Path
    stage: Path
    run: Path


def copy_asset(robots: Path, stage: str, folder: Path) -> Case:
    top, _, inside = stage.partition("/")
    asset = shutil.copytree(robots / top, folder / "asset", copy_function=shutil.copyfile)
    for path in [asset, *asset.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o640)
    return Case(asset, asset / inside, folder / "run")


def fit_friction(usdtune: Usdtune, case: Case, *more: object) -> Any:
    """Returns the report. Joints whose own gains are zero, or too stiff, get declared ones."""
    options: list[object] = ["--engine", "newton", "--timestep", 0.002]
    robot = usdtune.json("inspect", case.stage, *options)
    pulled = {name for tendon in robot["tendons"] for name in tendon["weights"]}
    joints = [j for j in robot["joints"] if not j["mimic"] and j["name"] not in pulled]
    truth: dict[str, ArrayLike] = {}
    for joint in joints:
        truth[joint["path"] + ".newton:armature"] = joint["armature"] + 0.05
        truth[joint["path"] + ".newton:friction"] = joint["friction"] + 0.3
        if not 0 < joint["stiffness"] < 1e5:
            options += ["--gains", f"{joint['name']}=40,2"]
    true_stage = overlay(case.run.parent / "true.usda", case.stage, truth)

    names = [joint["name"] for joint in joints]
    limits = np.array([joint["limits"] for joint in joints], float)
    low, high = np.nan_to_num(limits[:, 0], nan=-1), np.nan_to_num(limits[:, 1], nan=1)
    start, reach = (low + high) / 2, np.minimum(0.2, (high - low) / 4)
    time = sample_times(2, 100)
    train, holdout = (case.run.parent / f"{name}.csv" for name in ("train", "holdout"))
    for seed, path in enumerate((train, holdout)):
        command = start + reach * multisine(time, len(names), (0.8, 2.1), seed)
        from_rest(names, time, start, command).write(path)
        usdtune.simulate(true_stage, path, *options).write(path)
    options += ["--holdout", holdout, "--select", "joint_friction,joint_armature", *more]
    return usdtune.fit(case.stage, train, case.run, *options)


def fingerprint(folder: Path) -> dict[str, tuple[str, int]]:
    """The hash and the permissions of every file outside `.usdtune`."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".usdtune" not in path.parts)
    return {
        str(path.relative_to(folder)): (
            hashlib.sha256(path.read_bytes()).hexdigest(),
            path.stat().st_mode,
        )
        for path in files
    }


def composed_physics(path: Path) -> dict[str, Any]:
    """Types, schemas, values and targets as usd-core composes them from the files of the moment."""
    stage = Usd.Stage.Open(str(path))
    stage.Reload()
    found: dict[str, Any] = {}
    for prim in stage.Traverse(Usd.TraverseInstanceProxies()):
        schemas = prim.GetMetadata("apiSchemas")
        applied = sorted(schemas.GetAppliedItems()) if schemas else []
        found[str(prim.GetPath())] = (prim.GetTypeName(), applied)
        for part in prim.GetAuthoredProperties():
            if part.GetName().startswith(PHYSICS):
                is_attribute = isinstance(part, Usd.Attribute)
                found[str(part.GetPath())] = str(part.Get() if is_attribute else part.GetTargets())
    return found
