"""Randomized layers, as Newton imports them and MuJoCo steps them."""

import csv
import json
from dataclasses import replace

import mujoco
import newton
import numpy as np
import pytest
from newton.solvers import SolverMuJoCo

from reference.binary import CHECKOUT
from reference.information import finished
from reference.motion import from_rest, sample_times
from reference.newton_import import import_robot, newton_builder, open_stage
from reference.recording import Recording
from reference.replay import replay

PADDLE = CHECKOUT / "usd-fixtures/paddle/paddle.usda"
DEMO = CHECKOUT / "usd-fixtures/demo"
STIFFNESS, INERTIA = 0.5, 0.01
TIME = sample_times(5, 500)
RELEASE = from_rest(["pivot"], TIME, np.ones(1), np.zeros((len(TIME), 1)))


def samples(folder):
    """Each layer's values, by its path."""
    with (folder / "samples.csv").open() as file:
        rows = list(csv.DictReader(file))
    return {folder / row.pop("layer"): {k: float(v) for k, v in row.items()} for row in rows}


def period(angle):
    """From the interpolated crossings of zero."""
    before = np.flatnonzero(angle[:-1] * angle[1:] < 0)
    crossings = TIME[before] + TIME[1] * angle[before] / (angle[before] - angle[before + 1])
    assert len(crossings) >= 6
    return 2 * np.diff(crossings).mean()


def swing_in_newton(stage):
    builder, timestep = newton_builder(open_stage(stage))
    assert timestep == pytest.approx(TIME[1])
    builder.joint_q[0] = 1.0
    model = builder.finalize(device="cpu")
    solver = SolverMuJoCo(model, use_mujoco_cpu=True, disable_contacts=True)
    state, following, control = model.state(), model.state(), model.control()
    newton.eval_fk(model, model.joint_q, model.joint_qd, state)
    angles = []
    for _ in TIME:
        angles.append(float(state.joint_q.numpy()[0]))
        solver.step(state, following, control, None, timestep)
        state, following = following, state
    return np.array(angles)


def test_the_paddle_swings_in_089_seconds(usdtune, tmp_path):
    swing = usdtune.simulate(PADDLE, RELEASE.write(tmp_path / "release.csv"))
    assert period(swing.position[:, 0]) == pytest.approx(0.8886, abs=5e-4)


def test_five_paddles_swing_as_their_inertias_say_and_are_recovered(usdtune, tmp_path):
    out, release = tmp_path / "paddles", RELEASE.write(tmp_path / "release.csv")
    ranges = ("--scale", "link_inertia:paddle=0.5:3")
    usdtune("randomize", "--stage", PADDLE, "--count", 5, "--out", out, *ranges)
    layers = samples(out)
    assert sorted(out.glob("*.usda")) == list(layers)
    scales = [values["link_inertia.zz:paddle"] / INERTIA for values in layers.values()]
    assert 0.5 <= min(scales) < max(scales) - 1
    assert max(scales) <= 3
    for seed, (layer, scale) in enumerate(zip(layers, scales, strict=True)):
        expected = 2 * np.pi * np.sqrt(scale * INERTIA / STIFFNESS)
        angles = swing_in_newton(layer)
        ours, newtons = period(usdtune.simulate(layer, release).position[:, 0]), period(angles)
        assert import_robot(layer).model.body_mass[-1] == pytest.approx(0.6)

        swing = replace(RELEASE, position=angles[:, None], velocity=RELEASE.effort)
        swing = swing.as_measured(1e-4, 0, seed).write(tmp_path / f"{seed}.csv")
        usdtune.fit(PADDLE, swing, tmp_path / f"run{seed}", "--select", "link_inertia")
        fitted = import_robot(tmp_path / f"run{seed}/tuned.usda").mass_matrix(np.zeros(1))[0, 0]
        errors = np.array([ours / expected, newtons / expected, fitted / INERTIA / scale]) - 1
        print(f"scale {scale:.3f}: relative errors of our period, Newton's, and the fit", errors)
        assert np.abs(errors).max() < 0.01


@pytest.fixture(scope="module")
def run(usdtune, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "run"
    usdtune.fit(DEMO / "arm.usda", DEMO / "train.csv", folder, "--holdout", DEMO / "holdout.csv")
    return folder


def test_draws_fill_the_plausible_ranges_and_keep_what_the_data_pins_down(usdtune, run, tmp_path):
    usdtune("randomize", "--from", run, "--count", 1000, "--out", tmp_path)
    report, drawn = json.loads((run / "report.json").read_text()), samples(tmp_path).values()
    columns = {name: np.array([values[name] for values in drawn]) for name in next(iter(drawn))}
    estimates = {estimate["name"]: estimate for estimate in report["parameters"]}
    assert len(columns) == 16
    for name, column in columns.items():
        width = np.ptp(estimates[name]["plausible_range"])
        assert np.ptp(np.percentile(column, [2.5, 97.5])) == pytest.approx(width, rel=0.2), name
        assert abs(column.mean() - estimates[name]["final"]) < 0.1 * width, name
    # Positions hide one factor on all joint terms and masses, but show the ratios.
    for joint in "waist", "shoulder", "elbow", "wrist":
        stiffness = columns[f"joint_stiffness:{joint}"]
        damping = estimates[f"joint_damping:{joint}"]["final"]
        losses = columns[f"joint_viscous_friction:{joint}"] + damping
        assert np.log(stiffness).std() > 0.05
        for other in columns[f"joint_friction:{joint}"], losses:
            assert np.log(other / stiffness).std() < 0.005


def test_widening_multiplies_the_deviations(usdtune, run, tmp_path):
    def widths(widen):
        options = ("--from", run, "--widen", widen, "--count", 1, "--out", tmp_path / str(widen))
        return np.array(
            [np.ptp(p["range"]) for p in usdtune.json("randomize", *options)["parameters"]]
        )

    np.testing.assert_allclose(widths(0.5) / widths(0.25), 2, rtol=0.05)


def test_layers_hold_the_table_and_the_coverage_is_mujocos(usdtune, run, tmp_path):
    options = ("--from", run, "--widen", 10, "--count", 8, "--out", tmp_path)
    report, holdout = usdtune.json("randomize", *options), Recording.read(DEMO / "holdout.csv")
    positions = []
    for layer, values in samples(tmp_path).items():
        robot = import_robot(layer)
        for name, value in values.items():
            kind, _, joint = name.partition(":")
            assert robot.values(kind)[robot.joints.index(joint)] == pytest.approx(value, rel=1e-5)
        positions.append(replay(robot, holdout).recording.position)
    low, high = np.min(positions, axis=0), np.max(positions, axis=0)
    inside = ((low <= holdout.position) & (holdout.position <= high)).mean()
    assert 0.2 < inside < 0.98
    assert report["coverage"]["overall"] == pytest.approx(inside, abs=0.01)


def test_draws_that_mujoco_cannot_step_are_left_out(usdtune, tmp_path):
    """On the paddle, h²k passes 4I at 20,000 times the stiffness."""
    options = ("--scale", "joint_stiffness=10000:30000", "--count", 4, "--out", tmp_path)
    assert usdtune.json("randomize", "--stage", PADDLE, *options)["redrawn"] > 0
    nudge = replace(RELEASE, position=RELEASE.position * 1e-6)
    for layer in samples(tmp_path):
        assert np.abs(replay(import_robot(layer), nudge).recording.position).max() < 1e-5


def test_mujocos_ranges_give_the_model_of_a_layer(usdtune, tmp_path):
    """Ranges of no width, so that both ways must agree."""
    stage = DEMO / "arm.usda"
    scales = "joint_stiffness=0.9:0.9,joint_damping=2:2,link_mass=1.2:1.2,link_inertia=2:2"
    scales += ",actuator_max_effort=0.5:0.5,joint_limits=0.8:0.8"
    amounts = "joint_friction=0.3:0.3,joint_viscous_friction=1:1,joint_armature=0.1:0.1"
    amounts += ",link_com=0.01:0.01"
    options = ("--scale", scales, "--add", amounts, "--count", 1, "--out", tmp_path)
    usdtune("randomize", "--stage", stage, *options)
    robot = import_robot(stage).copy()
    model, exported = robot.model, json.loads((tmp_path / "mujoco.json").read_text())
    bodies = {model.body(b).name: b for b in range(model.nbody)}
    assert exported["not_exported"] == []
    for entry in exported["ranges"]:
        if entry["object"] == "body":
            (row,) = (b for name, b in bodies.items() if name.endswith(entry["name"]))
        else:
            row = robot.joints.index(entry["name"])
            row = robot.joint_actuators[row] if entry["object"] == "actuator" else row
        for field in entry["fields"]:
            array = getattr(model, field["field"])
            place = row if field["column"] is None else (row, field["column"])
            factor = array[place] if entry["operation"] == "scale" else field["sign"]
            array[place] = factor * entry["range"][0]
    model.body_sameframe[:] = mujoco.mjtSameFrame.mjSAMEFRAME_NONE
    robot, layer = replace(robot, model=finished(model)), import_robot(*samples(tmp_path))
    holdout = Recording.read(DEMO / "holdout.csv")
    by_ranges, by_layer = (replay(own, holdout).recording for own in (robot, layer))
    assert by_layer.position_rmse(replay(import_robot(stage), holdout).recording) > 1e-3
    assert by_ranges.position_rmse(by_layer) < 1e-5
    np.testing.assert_allclose(model.jnt_range, layer.model.jnt_range, rtol=1e-5)


def test_the_page_replays_the_ensemble(usdtune, run, page, tmp_path):
    usdtune("randomize", "--from", run, "--widen", 10, "--count", 10, "--out", tmp_path)
    page.goto((tmp_path / "ensemble.html").as_uri())
    assert page.get_by_text("of the holdout").first.is_visible()
    assert page.get_by_label("members").first.is_checked()
    assert page.locator("canvas").count() >= 5
