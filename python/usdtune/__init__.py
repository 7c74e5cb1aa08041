"""Makes a robot's OpenUSD asset move like the real machine.

Each function runs the command of its name, and returns what that prints with `--format json`.
An answer of no, such as a fit that is not accepted, is returned. What cannot run raises `Error`.

    report = usdtune.fit(stage="robot.usda", telemetry="train.csv", out="run")
    if report["accepted"]:
        usdtune.apply("run")
"""

from __future__ import annotations

from importlib.metadata import version
from typing import TYPE_CHECKING, Any, cast

from usdtune._command import Error, Option, StrPath, executable, run, run_json
from usdtune.types import CheckReport, Report, Written

if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = [
    "CheckReport",
    "Error",
    "Report",
    "Written",
    "apply",
    "check",
    "demo",
    "diff",
    "executable",
    "export",
    "fit",
    "inspect",
    "lint",
    "rollback",
    "run",
    "verify",
]
__version__ = version("usdtune")


def fit(
    stage: StrPath | None = None,
    telemetry: StrPath | Sequence[StrPath] = (),
    *,
    out: StrPath,
    holdout: StrPath | Sequence[StrPath] = (),
    run_spec: StrPath | None = None,
    recipe: StrPath | None = None,
    select: str | Sequence[str] = (),
    engine: str | None = None,
    mapping: StrPath | None = None,
    force: bool = False,
    **options: Option,
) -> Report:
    """Fits the robot's parameters to recorded motion, and fills the folder `out`.

    Give `stage` and `telemetry`, or `run_spec`. Any other option of the command is a keyword, as
    in `torque_semantics="actuator"`, `promote=True` or `gains=["hip*=20,0.5", "knee*=40,1"]`.
    """
    named: dict[str, Option] = {
        "stage": stage,
        "telemetry": telemetry,
        "out": out,
        "holdout": holdout,
        "run_spec": run_spec,
        "recipe": recipe,
        "select": select,
        "engine": engine,
        "mapping": mapping,
        "force": force,
    }
    return cast("Report", run_json("fit", [], named | options))


def check(
    stage: StrPath | None = None,
    telemetry: StrPath | Sequence[StrPath] = (),
    **options: Option,
) -> CheckReport:
    """Judges the data and what it can tell, without fitting. It takes `fit`'s keywords."""
    named: dict[str, Option] = {"stage": stage, "telemetry": telemetry}
    return cast("CheckReport", run_json("check", [], named | options))


def demo(folder: StrPath = "usdtune-demo", **options: Option) -> Report:
    """Unpacks a built-in arm and its simulated recordings, and fits them into `folder`/run."""
    return cast("Report", run_json("demo", [folder], options))


def apply(run: StrPath, *, dry_run: bool = False, **options: Option) -> Written:
    """Moves the edits of the accepted run in the folder `run` into its asset."""
    return cast("Written", run_json("apply", [run], options | {"dry_run": dry_run}))


def rollback(stage: StrPath, *, dry_run: bool = False, **options: Option) -> Written:
    """Undoes the last `apply` to the stage."""
    return cast("Written", run_json("rollback", [stage], options | {"dry_run": dry_run}))


def export(source: StrPath, to: str, into: StrPath | None = None, **options: Option) -> str:
    """A run's or a stage's values as text: for `to="isaac-lab"`, or `into` an MJCF or URDF file."""
    return run("export", source, to=to, into=into, **options).stdout


def inspect(stage: StrPath, **options: Option) -> dict[str, Any]:
    """The stage's robot in SI units: its `links`, its `joints`, and `findings`."""
    return run_json("inspect", [stage], options)


def diff(old: StrPath, new: StrPath | None = None, **options: Option) -> dict[str, Any]:
    """The physical `differences` between two stages, or between one and its `git="REV"`."""
    return run_json("diff", [old] if new is None else [old, new], options)


def verify(run: StrPath | None = None, **options: Option) -> dict[str, Any]:
    """Audits the folder `run`; or judges a `stage` on a `holdout` against `max_rmse`."""
    return run_json("verify", [] if run is None else [run], options)


def lint(*paths: StrPath, **options: Option) -> dict[str, Any]:
    """Checks stages, folders or globs for faults in their physics."""
    return run_json("lint", paths, options)
