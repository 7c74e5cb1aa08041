"""Uses an installed wheel as its users would, from an empty folder. It needs no other package."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import usdtune
from usdtune import types


def has_its_keys(value: Mapping[str, object], shape: type) -> None:
    required: frozenset[str] = vars(shape)["__required_keys__"]
    assert required <= value.keys(), f"{shape.__name__} lacks {required - value.keys()}"


def code_of(call: Callable[[], object]) -> str:
    try:
        call()
    except usdtune.Error as error:
        return error.code
    raise AssertionError("it did not fail")


def the_demo_is_accepted() -> None:
    report = usdtune.demo("a démo", quiet=True)
    assert report["accepted"]
    assert report == json.loads(Path("a démo/run/report.json").read_text(encoding="utf-8"))
    position = report["validation_comparison"]["overall"]["position"]
    assert (position["percent_improvement"] or 0) > 80, position
    has_its_keys(report, types.Report)
    has_its_keys(report["parameters"][0], types.Parameter)
    has_its_keys(report["validation_comparison"], types.Comparison)
    has_its_keys(position, types.Change)
    print(f"demo: position RMSE {position['untuned']:.3g} to {position['tuned']:.3g} rad")


def a_run_goes_in_and_comes_out(folder: Path) -> None:
    stage, train = folder / "arm.usda", folder / "train.csv"
    checked = usdtune.check(stage, train, gravity=(0, 0, -9.81), quiet=True)
    has_its_keys(checked, types.CheckReport)
    has_its_keys(checked["parameters"][0], types.Prospect)
    has_its_keys(checked["findings"][0], types.Finding)

    kinds = ["joint_friction", "joint_armature", "joint_stiffness", "joint_damping"]
    holdout = folder / "holdout.csv"
    report = usdtune.fit(stage, [train], holdout=holdout, select=kinds, out="-run", quiet=True)
    assert report["accepted"]
    assert {parameter["param_type"] for parameter in report["parameters"]} == set(kinds)
    assert usdtune.diff(stage, "-run/tuned.usda")["differences"]

    before, untuned = stage.read_bytes(), usdtune.inspect(stage)["joints"]
    assert usdtune.apply("-run", dry_run=True)["patch"]
    assert usdtune.verify("-run")["state"] == "pending"
    written = usdtune.apply("-run")
    has_its_keys(written, types.Written)
    has_its_keys(written["files"][0], types.FileChange)
    assert usdtune.inspect(stage)["joints"] != untuned
    usdtune.rollback(stage)
    assert stage.read_bytes() == before

    gate = usdtune.verify(stage=stage, holdout=holdout, max_rmse={"position": 1e-9}, quiet=True)
    assert gate["passed"] is False
    assert usdtune.lint(stage)["passed"]
    assert "ImplicitActuatorCfg" in usdtune.export(stage, "isaac-lab")
    assert usdtune.run("convert", train, quiet=True).stdout.startswith("time,")
    assert code_of(lambda: usdtune.fit(stage, train, out="-run")) == "output-exists"
    assert code_of(lambda: usdtune.inspect("none.usda")) == "missing-layer"
    assert code_of(lambda: usdtune.inspect(stage, colour="red")) == "usage"


def main() -> None:
    assert Path(usdtune.__file__).with_name("py.typed").is_file()
    for path in (Path(usdtune.__file__), usdtune.executable()):
        assert Path(sys.prefix).resolve() in path.resolve().parents, f"{path} is not installed"
    version = subprocess.check_output([sys.executable, "-m", "usdtune", "--version"], text=True)
    assert version.split() == ["usdtune", usdtune.__version__]
    start = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            the_demo_is_accepted()
            a_run_goes_in_and_comes_out(Path("a démo"))
        finally:
            os.chdir(start)


if __name__ == "__main__":
    main()
