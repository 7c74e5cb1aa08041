"""Fits with contact, on noisy recordings that MuJoCo made."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from pxr import Usd, UsdPhysics, UsdShade
from scipy.spatial.transform import Rotation

from reference.binary import Usdtune
from reference.scenes import (
    POSE,
    Body,
    Columns,
    Geom,
    Joint,
    Scene,
    cube,
    floor,
    table,
    vectors,
    write_columns,
)

# Standard deviations in m, rad, rad/s and N.
NOISE = {"x": 2e-4, "y": 2e-4, "z": 2e-4, "position": 1e-4, "velocity": 2e-3}
NOISE |= {"fx": 0.1, "fy": 0.1, "fz": 0.1}
TURN_NOISE = 2e-3


def measured(columns: Columns, keep: tuple[str, ...], every: int, seed: int) -> Columns:
    """Every so many rows of the columns whose names end as listed, with noise."""
    random = np.random.default_rng(seed)
    kept = {name: values[::every] for name, values in columns.items() if name.endswith(keep)}
    count = len(columns["time"][::every])
    for name in kept:
        body, _, part = name.partition(".")
        kept[name] = kept[name] + random.normal(0, NOISE.get(part, 0), count)
        if part == "qw":
            turns = Rotation.from_quat(vectors(kept, body, POSE[3:]))
            turns = Rotation.from_rotvec(random.normal(0, TURN_NOISE, (count, 3))) * turns
            kept |= {f"{body}.{q}": v for q, v in zip(POSE[3:], turns.as_quat().T, strict=True)}
    return {"time": columns["time"][::every], **kept}


def slide(path: Path, friction: float, speed: float, every: int, seed: int) -> Path:
    scene = Scene([floor(friction)], [cube(friction, velocity=(speed, 0, 0))])
    parts = tuple(f".{part}" for part in POSE)
    return write_columns(path, measured(scene.run(1), parts, every, seed))


def estimate(report: Any, name: str) -> Any:
    return next(found for found in report["parameters"] if found["name"] == name)


def friction_of(stage: Path, collider: str) -> float:
    opened = Usd.Stage.Open(str(stage))
    opened.Reload()
    binding = UsdShade.MaterialBindingAPI(opened.GetPrimAtPath(collider))
    material = binding.ComputeBoundMaterial("physics")[0]
    return float(UsdPhysics.MaterialAPI(material.GetPrim()).GetDynamicFrictionAttr().Get())


@pytest.mark.parametrize(
    ("truth", "authored", "speed", "every"),
    [(0.3, 0.6, 1.0, 5), (0.1, 1.0, 0.4, 10), (0.6, 0.2, 1.5, 4), (0.35, 0.5, 0.4, 1)],
)
def test_friction_is_recovered_from_a_slide(
    truth: float, authored: float, speed: float, every: int, usdtune: Usdtune, tmp_path: Path
) -> None:
    stage = Scene([floor(authored)], [cube(authored)]).write(tmp_path / "scene.usda")
    train = slide(tmp_path / "train.csv", truth, speed, every, 1)
    holdout = slide(tmp_path / "holdout.csv", truth, 0.8 * speed, every, 2)
    run = tmp_path / "run"
    report = usdtune.fit(stage, train, run, "--holdout", holdout, "--recipe", "contact_rich")
    found = estimate(report, "material_friction:shell")
    print(f"friction {truth}: {found['final']:.4f} in {found['interval_95']}, {found['verdict']}")
    assert found["final"] == pytest.approx(truth, rel=0.03)
    assert found["interval_95"][0] < truth < found["interval_95"][1]

    # The floor shares the cube's material, and keeps its friction in the layer and in the asset.
    usdtune("verify", run)
    for tuned in (run / "tuned.usda", stage):
        if tuned == stage:
            usdtune("apply", run)
        assert friction_of(tuned, "/World/cube/shell") == pytest.approx(found["final"], rel=1e-6)
        assert friction_of(tuned, "/World/floor") == pytest.approx(authored, rel=1e-6)
    assert usdtune.json("verify", run)["state"] == "applied"


def arm(stiffnesses: tuple[float, float], friction: float) -> Scene:
    """Two level links of 0.3 m, whose tip is 2 cm above a table."""
    tip = Geom("tip", "sphere", (0.02,), friction, position=(0.3, 0, -0.2))
    link: dict[str, Any] = {"mass": 0.5, "moments": (1e-3, 5e-3, 5e-3), "com": (0.15, 0, 0)}
    elbow = Joint("elbow", "Y", stiffnesses[1], 2)
    forearm = Body("forearm", [tip], (0.3, 0, 0), joint=elbow, **link)
    shoulder = Joint("shoulder", "Y", stiffnesses[0], 4)
    upper = Body("upper", [], (0, 0, 0.24), joint=shoulder, children=[forearm], **link)
    return Scene([replace(table(friction), size=(2, 2, 0.05))], [upper])


def press(path: Path, scene: Scene, seed: int, drag: float = 0) -> Path:
    """The arm leans on the table with 5 to 25 N, and drags its tip if the elbow is told to."""
    time = np.arange(3001) // 5 * 0.005
    rise = np.minimum(time / 0.5, 1)
    lean = 0.1 + 0.04 * np.sin(5 * time + seed)
    stroke = drag * np.sin(3 * time + seed)
    commands = rise[:, None] * np.column_stack(
        [lean - stroke / 2, 0.05 + 0.03 * np.cos(4 * time) + stroke]
    )
    keep = (".position", ".velocity", ".command", "forearm.fx", "forearm.fy", "forearm.fz")
    columns = measured(scene.run(3, commands), keep, 5, seed)
    assert columns["forearm.fz"][200:].mean() > 5
    return write_columns(path, columns)


@pytest.mark.parametrize("weights", ["{}", "{position: 0, velocity: 0}"], ids=["all", "force"])
def test_stiffness_is_recovered_from_pressing(
    weights: str, usdtune: Usdtune, tmp_path: Path
) -> None:
    truth = arm((120, 60), 0.5)
    arm((70, 100), 0.5).write(tmp_path / "scene.usda")
    press(tmp_path / "train.csv", truth, 1)
    press(tmp_path / "holdout.csv", truth, 2)
    spec = tmp_path / "spec.yaml"
    spec.write_text(
        "schema_version: 1\nstage: scene.usda\ntelemetry: train.csv\nholdout: holdout.csv\n"
        f"conditions: {{contact: true}}\nselect: joint_stiffness\nresiduals: {weights}\n"
    )
    report = usdtune.json("fit", "--run-spec", spec, "--out", tmp_path / "run")
    found = [estimate(report, f"joint_stiffness:{name}")["final"] for name in ("shoulder", "elbow")]
    force = report["validation_comparison"]["overall"]["contact_force"]
    print(f"stiffness {found}; force RMSE {force['untuned']:.3g} to {force['tuned']:.3g} N")
    assert found == pytest.approx([120, 60], rel=0.05)
    assert force["tuned"] < 0.2 * force["untuned"]


def test_the_recipe_finds_gains_and_friction_from_dragging(
    usdtune: Usdtune, tmp_path: Path
) -> None:
    truth = arm((120, 60), 0.3)
    stage = arm((70, 100), 0.6).write(tmp_path / "scene.usda")
    train = press(tmp_path / "train.csv", truth, 1, drag=0.3)
    holdout = press(tmp_path / "holdout.csv", truth, 2, drag=0.25)
    options = ("--holdout", holdout, "--recipe", "contact_rich")
    report = usdtune.fit(stage, train, tmp_path / "run", *options)
    names = ["joint_stiffness:shoulder", "joint_stiffness:elbow", "material_friction:tip"]
    found = [estimate(report, name)["final"] for name in names]
    print(f"dragging: {found}")
    assert found == pytest.approx([120, 60, 0.3], rel=0.05)
    low, high = estimate(report, names[0])["interval_95"]
    assert low < 120 < high
    assert estimate(report, "joint_viscous_friction:shoulder")["verdict"] != "identifiable"
