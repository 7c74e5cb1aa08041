"""Designed trajectories, played in MuJoCo: what they tell, and the limits that they keep."""

import json
import re
import subprocess
from dataclasses import replace

import mujoco
import numpy as np
import pytest
import yaml

from reference import panda
from reference.authoring import PER_DEGREE, overlay
from reference.binary import CHECKOUT
from reference.information import (
    expected_errors,
    finished,
    information,
    nudged_joints,
    nudged_links,
    play,
    servo_efforts,
)
from reference.motion import multisine, sample_times
from reference.newton_import import import_robot
from reference.recording import Recording
from reference.replay import replay

PANDA = "robots/mjc_panda_nohand/panda_nohand.usda"
ARM = CHECKOUT / "usd-fixtures/demo/arm.usda"
SECONDS, SPEED = 6, 2
JOINT_TERMS = ",".join(panda.TRUTH)
INERTIAL = "link_mass,link_com,link_inertia"
# A chain of seven revolute joints under gravity shows this many of its 70 inertial values.
BASE_PARAMETERS = 43


@pytest.fixture(scope="module")
def true_stage(data, tmp_path_factory):
    """The public Panda, with the losses and rotors that its asset lacks."""
    values = {}
    for j, joint in enumerate(import_robot(data / PANDA).joint_paths):
        values |= {
            f"{joint}.newton:friction": panda.TRUTH["joint_friction"][j],
            f"{joint}.newton:damping": panda.TRUTH["joint_viscous_friction"][j] * PER_DEGREE,
            f"{joint}.newton:armature": panda.TRUTH["joint_armature"][j],
        }
    return overlay(tmp_path_factory.mktemp("panda") / "true.usda", data / PANDA, values)


def design(usdtune, stage, out, *options):
    usdtune("excite", "--stage", stage, "--out", out, *options)
    return json.loads((out / "excitation.json").read_text())


@pytest.fixture(scope="module")
def plans(usdtune, data, tmp_path_factory):
    """Folders with a design for the joint terms, and one for the inertial parameters."""
    folder = tmp_path_factory.mktemp("plans")
    limits = ("--seconds", SECONDS, "--max-velocity", SPEED)
    design(usdtune, data / PANDA, folder / "joints", *limits)
    design(usdtune, data / PANDA, folder / "inertial", *limits, "--select", INERTIAL)
    return folder


def usage(robot, commands):
    """The largest share of its range, speed and effort that each joint or its command takes."""
    model, motion = robot.model, play(robot, [robot.model], commands)[0]
    middle, half = model.jnt_range.mean(axis=1), np.diff(model.jnt_range).ravel() / 2
    shares = [
        (motion.position - middle) / half,
        np.maximum(np.abs(motion.velocity), np.abs(np.gradient(commands, axis=0)) * 500) / SPEED,
        servo_efforts(robot, commands, motion) / robot.effort_limits,
    ]
    return np.abs(shares).max(axis=1)


def random_multisine(robot, pose, seed):
    """Five tones in a random band, with each joint as large as the asset's limits let it be."""
    random, time = np.random.default_rng(seed), sample_times(SECONDS, 500)
    tones = np.geomspace(random.uniform(0.1, 0.4), random.uniform(1, 5), 5)
    fade = np.sin(np.pi / 2 * np.minimum(2 * (SECONDS - time), 1))[:, None] ** 2
    shape, sizes = fade * multisine(time, 7, tones, seed), np.full(7, 0.1)
    for _ in range(12):
        sizes *= usage(robot, pose + sizes * shape).max(axis=0) ** -0.7
    while (worst := usage(robot, pose + sizes * shape).max(axis=0)).max() > 1:
        sizes *= np.where(worst > 1, 0.98, 0.998)
    assert worst.mean() > 0.9, "a rival must use its limits"
    return pose + sizes * shape


@pytest.fixture(scope="module")
def rivals(true_stage):
    robot = import_robot(true_stage)
    return [random_multisine(robot, robot.model.jnt_range.mean(axis=1), s) for s in range(20)]


@pytest.mark.parametrize(
    ("plan", "nudged", "rank"),
    [("joints", nudged_joints, 28), ("inertial", nudged_links, BASE_PARAMETERS)],
)
def test_a_design_beats_the_best_of_twenty_multisines(
    plans, true_stage, rivals, plan, nudged, rank
):
    robot = import_robot(true_stage)
    names = (plan, *({"joints", "inertial"} - {plan}))
    designs = [Recording.read(plans / n / "train.csv").select(robot.joints).command for n in names]
    models = nudged(robot)
    informations = [information(robot, models, commands) for commands in designs + rivals]
    own, other, *errors = expected_errors(informations, rank)
    best = min(errors)
    print(
        f"{plan}: {own / best:.3f} of the best rival's error; the other design {other / best:.3f}"
    )
    assert own < best
    # The default design serves the links too.
    assert plan == "joints" or other < best


@pytest.mark.parametrize("plan", ["joints", "inertial"])
def test_no_limit_is_broken(data, plans, true_stage, plan):
    for robot in import_robot(data / PANDA), import_robot(true_stage):
        commands = Recording.read(plans / plan / "session.csv").select(robot.joints).command
        position, speed, effort = usage(robot, commands).max(axis=1)
        print(f"{plan}: {position:.2f} of the range, {speed:.2f} speed, {effort:.2f} effort")
        assert position < 0.95
        assert 0.8 < speed < 1
        assert effort < 0.9
        assert np.abs(np.diff(commands, axis=0)).max() * 500 <= SPEED
        assert (commands[0] == commands[-1]).all()
        assert np.abs(play(robot, [robot.model], commands)[0].velocity[-1]).max() < 0.05 * SPEED


def record(true_stage, plan, name, seed):
    """Beside the plan, where `fit` finds the phases."""
    played = replay(import_robot(true_stage), Recording.read(plan / f"{name}.csv")).recording
    measured = played.as_measured(panda.POSITION_NOISE, panda.VELOCITY_NOISE, seed)
    return measured.write(plan / f"recorded_{name}.csv", "Simulated with MuJoCo.")


@pytest.mark.parametrize(
    ("plan", "options"),
    [("joints", ("--select", JOINT_TERMS)), ("inertial", ("--select", INERTIAL))],
)
def test_predicted_intervals_are_those_obtained(
    usdtune, data, plans, true_stage, tmp_path, plan, options
):
    stage, truth, folder = data / PANDA, data / PANDA, plans / plan
    if plan == "joints":
        # An interval grows with its value, so the asset needs rough ones.
        rough = {}
        by_motor = [0.1] * 4 + [0.05] * 3
        for joint, armature in zip(import_robot(stage).joint_paths, by_motor, strict=False):
            rough |= {f"{joint}.newton:armature": armature, f"{joint}.newton:damping": PER_DEGREE}
        stage, truth = overlay(tmp_path / "rough.usda", stage, rough), true_stage
        folder = tmp_path / "plan"
        design(usdtune, stage, folder, "--seconds", SECONDS, "--max-velocity", SPEED)

    def widths_in(report):
        return {
            p["name"]: np.ptp(p["interval_95"]) for p in report["parameters"] if p["interval_95"]
        }

    # A jackknife's width is itself a noisy figure, so it is averaged over recordings.
    fits = []
    for seed in range(1, 5):
        recording = record(truth, folder, "session", seed)
        report = usdtune.fit(stage, recording, tmp_path / f"run{seed}", *options, status=None)
        assert report["validation_comparison"]["source"].endswith("validation")
        fits.append(widths_in(report))
    widths = widths_in(json.loads((folder / "excitation.json").read_text()))
    obtained = {name: np.mean([own[name] for own in fits if name in own]) for name in fits[0]}
    ratios = np.array([widths[name] / width for name, width in obtained.items()])
    print(
        f"{plan}: {len(ratios)} intervals, predicted over obtained",
        np.percentile(ratios, [0, 50, 100]),
    )
    assert len(ratios) >= 28
    assert ratios.min() > 0.5
    assert ratios.max() < 2
    if plan == "joints":
        # The default fit keeps gains that are right, which can only narrow the other intervals.
        kept = widths_in(usdtune.fit(stage, recording, tmp_path / "default"))
        assert len(kept) == 21
        assert np.median([width / widths[name] for name, width in kept.items()]) < 1


def lowest_and_nearest(robot, commands, centre, half):
    """Of any moving link's geometry in MuJoCo: its height, and its distance from a box."""
    model, data = robot.model, mujoco.MjData(robot.model)
    corners = np.array(np.meshgrid(*[np.linspace(-1, 1, 5)] * 3)).reshape(3, -1).T
    moving = np.flatnonzero(model.geom_bodyid >= model.jnt_bodyid.min())
    assert len(moving) > 5
    points = []
    for position in play(robot, [model], commands)[0].position[::5]:
        data.qpos[:] = position
        mujoco.mj_kinematics(model, data)
        for geom in moving:
            local = model.geom_aabb[geom, :3] + corners * model.geom_aabb[geom, 3:]
            points.append(data.geom_xpos[geom] + local @ data.geom_xmat[geom].reshape(3, 3).T)
    cloud = np.vstack(points)
    return cloud[:, 2].min(), (np.abs(cloud - centre) - half).max(axis=1).min()


def test_the_floor_and_a_box_are_kept_clear(usdtune, tmp_path):
    robot = import_robot(ARM)
    limits = ("--max-velocity", 3, "--pose", "0,0.7,0,0")
    centre, half = np.array([0.45, 0.4, 0.5]), np.array([0.3, 0.2, 0.5])
    box = ",".join(map(str, [*(centre - half), *(centre + half)]))
    obstacles = ("--floor", 0.05, f"--keep-out={box}")

    def gaps(name, *options):
        design(usdtune, ARM, tmp_path / name, *limits, *options)
        commands = Recording.read(tmp_path / name / "session.csv").select(robot.joints).command
        return lowest_and_nearest(robot, commands, centre, half)

    chirp = ("--seconds", 6, "--pattern", "chirp")
    height, gap = gaps("free", *chirp)
    assert max(height - 0.05, gap) < 0, "the obstacles must be in the way"
    for name, options in ("chirp", chirp), ("optimal", ("--seconds", 2)):
        height, gap = gaps(name, *options, *obstacles)
        assert height > 0.05
        assert gap > 0.04


@pytest.mark.parametrize("pattern", ["optimal", "chirp", "prbs", "step", "gravity_hold"])
def test_a_users_limits_hold_on_a_robot_that_differs(usdtune, tmp_path, pattern):
    """At 100 Hz, where each new row jolts the drives."""
    limits = ("--max-velocity", 1.5, "--max-acceleration", 12, "--max-effort", "shoulder=16")
    options = ("--seconds", 5, "--rate", 100, "--pattern", pattern, "--max-travel", 0.6)
    design(usdtune, ARM, tmp_path, *limits, *options)
    robot = import_robot(ARM).copy()
    robot.model.body_mass[:] *= 1.08
    robot.model.dof_frictionloss[:] = 0.05
    robot.model.actuator_gainprm[:, 0] *= 0.85
    robot.model.actuator_biasprm[:, 1] *= 0.85
    robot = replace(robot, model=finished(robot.model))
    rows = Recording.read(tmp_path / "session.csv").select(robot.joints).command
    commands = np.repeat(rows, 5, axis=0)
    motion = play(robot, [robot.model], commands)[0]
    # The jolts leave the light wrist little room.
    assert (np.ptp(motion.position, axis=0) > [0.05, 0.05, 0.05, 0.02]).all()
    assert np.abs(motion.position - rows[0]).max() <= 0.6
    assert np.abs(motion.velocity).max() <= 1.5
    assert np.abs(np.diff(motion.velocity, axis=0)).max() * 500 <= 12
    assert np.abs(servo_efforts(robot, commands, motion)[:, 1]).max() <= 16


def test_the_ros_message_holds_the_commands(plans):
    message = yaml.safe_load((plans / "joints/validation.yaml").read_text())
    table = Recording.read(plans / "joints/validation.csv")
    assert set(message) == {"joint_names", "points"}
    assert tuple(message["joint_names"]) == table.joints
    stamps = [point["time_from_start"] for point in message["points"]]
    np.testing.assert_allclose([s["sec"] + s["nanosec"] / 1e9 for s in stamps], table.time)
    positions = [point["positions"] for point in message["points"]]
    np.testing.assert_allclose(positions, table.command, rtol=0, atol=1e-12)


def test_an_effort_limit_that_only_the_urdf_gave_is_kept(usdtune, data):
    options = ("--seconds", 1, "--pattern", "step", "--gains", "300,20", "--timestep", 0.002)
    report = usdtune.json("excite", "--stage", data / "robots/urdf_panda/panda.usda", *options)
    limits = [joint["effort_limit"] for joint in report["joints"][:7]]
    assert limits == pytest.approx([0.9 * 87] * 4 + [0.9 * 12] * 3)


def test_the_manuals_loop_runs_as_written(usdtune, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/loop.md").read_text(), re.DOTALL)
    script = "".join(['usdtune() { "$0" "$@"; }\n', *blocks])
    subprocess.run(
        ["bash", "-ec", script, usdtune.path], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL
    )

    def read(name):
        return json.loads((tmp_path / "demo" / name).read_text())

    truth, report = read("truth.json"), read("fitted/report.json")
    assert report["validation_comparison"]["source"].endswith("validation")
    fitted = {estimate["name"]: estimate["final"] for estimate in report["parameters"]}
    for joint, values in truth.items():
        for kind, value in values.items():
            assert fitted[f"{kind}:{joint}"] == pytest.approx(value, rel=0.02)
    ensemble = read("ensemble/ensemble.json")
    assert ensemble["coverage"]["overall"] > 0.9
    ranges = {own["name"]: own["range"] for own in ensemble["parameters"]}
    assert "link_mass:hand" in ranges
    for joint, values in truth.items():
        for kind, value in values.items():
            assert ranges[f"{kind}:{joint}"][0] < value < ranges[f"{kind}:{joint}"][1]
