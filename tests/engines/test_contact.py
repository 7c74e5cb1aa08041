"""Contact against MuJoCo, on scenes that are written once as USD and once as MJCF."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.spatial.transform import Rotation

from reference import bags
from reference.binary import Usdtune
from reference.scenes import (
    FORCE,
    POSE,
    Body,
    Columns,
    Geom,
    Joint,
    Scene,
    cube,
    floor,
    parse,
    table,
    vectors,
    write_columns,
)

LOPSIDED: dict[str, Any] = {
    "com": (0.006, -0.004, -0.005),
    "moments": (1.5e-5, 2.2e-5, 3e-5),
    "axes": (0.4, -0.7, 0.3),
}
THROWN: dict[str, Any] = {"velocity": (0.5, 0.2, 0), "spin": (3, -4, 2)}


def ball(condim: int = 3, **settings: Any) -> Body:
    geom = Geom("skin", "sphere", (0.03,), 0.6, condim=condim)
    return Body("ball", [geom], (0, 0, 0.08), **settings)


def pill(**settings: Any) -> Body:
    geom = Geom("skin", "capsule", (0.015, 0.03), 0.4, turn=(0.1, 1.3, 0))
    return Body("pill", [geom], (0, 0, 0.06), **settings)


def quadruped() -> Body:
    def leg(name: str, x: float, y: float) -> Body:
        foot = Geom(f"{name}_foot", "sphere", (0.02,), 0.8, position=(0, 0, -0.15), priority=1)
        moments = (1e-3, 1e-3, 1e-4)
        knee = Joint(f"{name}_knee", "Y", 30, 1, target=-0.8, friction=0.1)
        shin = Body(f"{name}_shin", [foot], (0, 0, -0.15), 0.3, moments, (0, 0, -0.07), joint=knee)
        hip = Joint(f"{name}_hip", "Y", 30, 1, target=0.4)
        return Body(f"{name}_thigh", [], (x, y, 0), 0.5, moments, joint=hip, children=[shin])

    legs = [leg(f"leg{k}", 0.2 * (-1) ** k, 0.1 * (-1) ** (k // 2)) for k in range(4)]
    return Body("trunk", [], (0, 0, 0.35), 5, (0.03, 0.08, 0.1), (0.02, 0.01, 0), children=legs)


def plunger() -> Body:
    tip = Geom("tip", "sphere", (0.02,), 0.5)
    joint = Joint("lift", "Z", 500, 20, target=-0.06, slides=True)
    return Body("plunger", [tip], (0, 0, 0.05), 1, (1e-3, 1e-3, 1e-3), joint=joint)


def padded() -> Body:
    body = cube(0.3, 0.05, velocity=(0.5, 0, 0))
    body.geoms[0] = replace(body.geoms[0], margin=0.002, solref=(0.01, 0.7))
    return body


SCENES = {
    **{
        f"slide at friction {friction}": Scene(
            [floor(friction)], [cube(friction, velocity=(0.4, 0, 0))]
        )
        for friction in (0.1, 0.5, 1.0)
    },
    "drop": Scene([floor(0.5)], [cube(0.5, 0.2)]),
    "slide across the cone's corners": Scene([floor(0.1)], [cube(0.4, velocity=(0.6, 0.5, 0))]),
    "lopsided slide": Scene([floor(0.3)], [cube(0.3, velocity=(0.6, 0, 0), **LOPSIDED)]),
    "lopsided tumble": Scene(
        [floor(0.5)], [cube(0.5, 0.1, turn=(0.5, 0.3, 0.2), **LOPSIDED, **THROWN)]
    ),
    "lopsided tumble, elliptic": Scene(
        [floor(0.5)], [cube(0.5, 0.1, turn=(0.5, 0.3, 0.2), **LOPSIDED, **THROWN)], "elliptic", 10
    ),
    "ramp": Scene([replace(floor(0.2), turn=(0, 0.3, 0))], [cube(0.2, 0.002, turn=(0, 0.3, 0))]),
    "margin and mixed softness": Scene([replace(floor(0.2), margin=0.001)], [padded()]),
    "ball": Scene([floor(0.2)], [ball(**THROWN)]),
    "ball that resists rolling": Scene([floor(0.2)], [ball(6, **THROWN)]),
    "ball that resists rolling, elliptic": Scene([floor(0.2)], [ball(6, **THROWN)], "elliptic"),
    "capsule": Scene([floor(0.2)], [pill(**THROWN)]),
    "drop on a table": Scene([table(0.5)], [cube(0.5, 0.1, **LOPSIDED)]),
    "slide on a table": Scene([table(0.3)], [cube(0.3, velocity=(0.6, 0, 0))]),
    "ball on a table": Scene([table(0.2)], [ball(**THROWN)]),
    "capsule on a table": Scene([table(0.2)], [pill()]),
    "quadruped": Scene([floor(1.0)], [quadruped()]),
    "quadruped, elliptic": Scene([floor(1.0)], [quadruped()], "elliptic", 100, rate=500),
    "plunger": Scene([table(0.5)], [plunger()]),
}


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_moves_as_in_mujoco(name: str, usdtune: Usdtune, tmp_path: Path) -> None:
    scene = SCENES[name]
    stage = scene.write(tmp_path / "scene.usda")
    ours, theirs = (
        parse(usdtune("simulate", "--stage", stage, "--seconds", 1.5).stdout),
        scene.run(1.5),
    )
    distance = angle = force = pushed = 0.0
    for link in scene.links:
        a, b = vectors(ours, link.name, POSE), vectors(theirs, link.name, POSE)
        distance = max(distance, np.linalg.norm(a[:, :3] - b[:, :3], axis=1).max())
        turns = Rotation.from_quat(a[:, 3:]) * Rotation.from_quat(b[:, 3:]).inv()
        angle = max(angle, np.max(turns.magnitude()))
        a, b = (vectors(run, link.name, FORCE)[-200:].mean(axis=0) for run in (ours, theirs))
        force, pushed = max(force, np.abs(a - b).max()), max(pushed, b[2])
    print(f"{name}: {distance * 1e3:.2g} mm, {angle:.2g} rad, {force / pushed:.2g} of the force")
    assert pushed > 0.5
    assert distance < 0.25e-3
    assert angle < 0.01
    assert force < 0.01 * pushed


def write_bag(path: Path, columns: Columns) -> None:
    def message(kind: str, *values: Any) -> Any:
        return bags.make(f"geometry_msgs/{kind}", *values)

    entries = []
    for time, *row in np.column_stack(list(columns.values())).tolist():
        stamp = bags.UNIX_START + round(time * 1e9)
        pose = message("Pose", message("Point", *row[:3]), message("Quaternion", *row[3:7]))
        wrench = message("Wrench", message("Vector3", *row[7:]), message("Vector3", 0, 0, 0))
        entries += [
            bags.Entry("/tracker", stamp, message("PoseStamped", bags.header(stamp), pose)),
            bags.Entry("/plate", stamp, message("WrenchStamped", bags.header(stamp), wrench)),
        ]
    bags.write_bag(path, entries)


def write_dataset(root: Path, columns: Columns, features: dict[str, tuple[str, ...]]) -> None:
    (root / "data").mkdir(parents=True)
    (root / "meta").mkdir()
    values = {name: vectors(columns, "cube", parts).tolist() for name, parts in features.items()}
    frames = pa.table({**values, "frame_index": np.arange(len(columns["time"]))})
    pq.write_table(frames, root / "data" / "episode_000000.parquet")
    named = {name: {"names": [f"cube.{p}" for p in parts]} for name, parts in features.items()}
    (root / "meta" / "info.json").write_text(json.dumps({"fps": 1000, "features": named}))


@pytest.mark.parametrize("form", ["csv", "millimetres", "bag", "dataset", "dataset's state"])
def test_every_reader_takes_a_prop_without_joints(
    form: str, usdtune: Usdtune, tmp_path: Path
) -> None:
    scene, source = SCENES["lopsided tumble"], tmp_path / "source"
    columns, mapping = scene.run(0.3), "schema_version: 1"
    if form == "csv":
        source = write_columns(tmp_path / "source.csv", columns)
    elif form == "millimetres":
        lengths = {f"cube.{axis}": f"cube.{axis} [mm]" for axis in "xyz"}
        scaled = {lengths.get(k, k): v * (1000 if k in lengths else 1) for k, v in columns.items()}
        source = write_columns(tmp_path / "source.csv", scaled)
    elif form == "bag":
        write_bag(source, columns)
        mapping = "end_effector_pose_topic: /tracker\ncontact_force_topic: /plate\n"
        mapping += "bodies: {contact: /World/cube}"
    elif form == "dataset":
        features = {"observation.ee_pose": POSE, "observation.contact_force": FORCE}
        write_dataset(source, columns, features)
    else:
        write_dataset(source, columns, {"observation.state": POSE + FORCE})
    (tmp_path / "map.yaml").write_text(mapping)
    options = ("--stage", scene.write(tmp_path / "scene.usda"), "--mapping", tmp_path / "map.yaml")
    read = parse(usdtune("convert", source, *options).stdout)
    assert list(read) == list(columns)
    for name, values in columns.items():
        np.testing.assert_allclose(read[name], values, atol=1e-9)


def test_every_case_of_the_matrix_ends_as_in_mujoco(usdtune: Usdtune, tmp_path: Path) -> None:
    report = usdtune.json("probe", "cube_matrix", "--out", tmp_path / "checks")
    worst = 0.0
    cases = [case for case in report["cases"] if case["kind"] in ("drop", "slide")]
    for case in cases:
        ours = parse((tmp_path / "checks" / case["trace"]).read_text())
        moment = case["mass"] * 0.04**2 / 6
        body = cube(case["friction"], mass=case["mass"], moments=(moment,) * 3)
        body.position = (0, 0, float(ours["Cube.z"][0]))
        body.velocity = (case["speed"], 0, 0)
        theirs = Scene([floor(case["friction"])], [body]).run(ours["time"][-1])
        apart = vectors(ours, "Cube", POSE[:3])[-1] - vectors(theirs, "cube", POSE[:3])[-1]
        worst = max(worst, float(np.linalg.norm(apart)))
    print(f"the matrix: {worst * 1e3:.2g} mm")
    assert len(cases) == 36
    assert worst < 0.25e-3


def test_a_probe_replays_its_cases(usdtune: Usdtune, page: Any, tmp_path: Path) -> None:
    usdtune("probe", "cube_matrix", "--out", tmp_path / "checks")
    page.goto((tmp_path / "checks" / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert "45 of 45" in page.inner_text(".banner")
    assert page.locator(".replay canvas").first.is_visible()
    page.screenshot(path=tmp_path / "page.png", full_page=True)
