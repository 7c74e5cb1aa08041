"""Values that were exported into MJCF and URDF, as plain MuJoCo and Pinocchio read them."""

import json

import mujoco
import numpy as np
import pinocchio
import pytest

from reference.authoring import PER_DEGREE, Tree
from reference.descriptions import loaded, mjcf, urdf_text, with_classes, xml_text
from reference.efforts import inverse_dynamics
from reference.motion import from_rest, multisine, sample_times
from reference.newton_import import import_robot
from reference.recording import Recording
from reference.replay import replay


def fit(usdtune, folder, out, *options):
    (stage,) = (folder / "robot").glob("*.usda")
    usdtune.fit(stage, folder / "train.csv", out, "--holdout", folder / "holdout.csv", *options)
    return import_robot(stage)


def export(usdtune, source, kind, text, folder):
    """The path of the new file, and the warnings."""
    (folder / "own.xml").write_text(text)
    done = usdtune("export", source, "--to", kind, "--into", folder / "own.xml")
    (folder / "tuned.xml").write_text(done.stdout)
    return folder / "tuned.xml", done.stderr


def error_in_mujoco(robot, path, recording):
    robot = loaded(robot, mujoco.MjModel.from_xml_path(str(path)))
    idle = np.zeros(robot.model.nv)
    return replay(robot, recording, lambda *_: idle).recording.position_rmse(recording)


@pytest.fixture(scope="module")
def go2(usdtune, data, tmp_path_factory):
    run = tmp_path_factory.mktemp("go2") / "run"
    return run, fit(usdtune, data / "recordings/go2", run)


@pytest.mark.parametrize("style", [lambda root: root, with_classes], ids=["plain", "classes"])
def test_plain_mujoco_gives_the_reports_error(usdtune, data, go2, tmp_path, style):
    run, robot = go2
    report = json.loads((run / "report.json").read_text())
    assert any(own["term"] == "link_mass_and_com" and own["written"] for own in report["model"])
    text = xml_text(style(mjcf(robot)))
    tuned, warnings = export(usdtune, run, "mjcf", text, tmp_path)
    assert warnings == ""
    error = error_in_mujoco(robot, tuned, Recording.read(data / "recordings/go2/holdout.csv"))
    reported = report["validation_comparison"]["overall"]["position"]["tuned"]
    print(f"{error:.6f} rad, reported {reported:.6f}")
    assert error == pytest.approx(reported, rel=0.02)
    # Twelve joints, twelve inertials, and nothing else.
    kept = set(tuned.read_text().splitlines())
    assert sum(line not in kept for line in text.splitlines()) == 24
    assert usdtune("export", run, "--to", "mjcf", "--into", tuned).stdout == tuned.read_text()


def test_an_included_robot_is_tuned_in_its_scene(usdtune, data, go2, tmp_path):
    run, robot = go2
    (tmp_path / "robot.xml").write_text(xml_text(with_classes(mjcf(robot))))
    scene = '<mujoco>\n  <include file="robot.xml"/>\n  <option timestep="0.01"/>\n</mujoco>\n'
    tuned, notes = export(usdtune, run, "mjcf", scene, tmp_path)
    assert "robot.xml" in notes
    error = error_in_mujoco(robot, tuned, Recording.read(data / "recordings/go2/holdout.csv"))
    assert error < 0.0023


def test_every_term_of_a_stage_reaches_mujoco(usdtune, tmp_path):
    """Gains through a gear, limits, a spring, firm sticking and a delay, on links at odd angles."""
    own, tuned = Tree("RRR", seed=1, branching=False), Tree("RRR", seed=1, branching=False)
    for link in tuned.links[1:]:
        link.properties["float physics:mass"] *= 1.3
        link.properties["float3 physics:diagonalInertia"] *= 1.2
        link.set({"quatf physics:principalAxes": np.array([0.5, 0.1, 0.7, 0.5])})
        link.properties["point3f physics:centerOfMass"] *= 0.5
    for joint in tuned.joints:
        joint.with_drive("angular", 90, 4, effort=7)
        terms = {"float newton:friction": 0.6, "float newton:damping": PER_DEGREE}
        terms |= {"float physics:lowerLimit": -100, "float physics:upperLimit": 110}
        terms |= {"uniform double mjc:stiffness": 2, "uniform double mjc:springref": 20}
        joint.set(terms, "MjcJointAPI")
        joint.set({"uniform double[] mjc:solreffriction": "[0.005, 1]"})
    robot, stage = import_robot(own.write(tmp_path / "own.usda")), tuned.write(tmp_path / "t.usda")
    root = mjcf(robot)
    root.findall("actuator/position")[1].set("gear", "3")
    path, warnings = export(usdtune, stage, "mjcf", xml_text(root), tmp_path)
    assert warnings == ""
    time = sample_times(3, 500)
    commands = from_rest(robot.joints, time, np.zeros(3), multisine(time, 3, (0.5, 2, 4), 0))
    expected = replay(import_robot(stage), commands)
    assert expected.saturated.max() > 0.05
    assert error_in_mujoco(robot, path, expected.recording) < 1e-5


def test_a_delay_reaches_mujoco(usdtune, tmp_path):
    own, tuned = Tree("R", seed=1), Tree("R", seed=1)
    target = {"rel newton:targets": tuned.joints[0].without_drive().target}
    values = target | {"float newton:kp": 20, "float newton:kd": 0, "int newton:delaySteps": 7}
    tuned.add("NewtonActuator", values, "NewtonPDControlAPI", "NewtonActuatorDelayAPI")
    robot, stage = import_robot(own.write(tmp_path / "own.usda")), tuned.write(tmp_path / "t.usda")
    path, _ = export(usdtune, stage, "mjcf", xml_text(mjcf(robot)), tmp_path)
    time = sample_times(2, 500)
    commands = from_rest(robot.joints, time, np.zeros(1), 0.3 * np.sin(9 * time)[:, None])
    assert error_in_mujoco(robot, path, replay(import_robot(stage), commands).recording) < 1e-5


@pytest.mark.parametrize("recipe", ["auto", "full_inertial_inair"])
def test_pinocchio_gives_the_same_rigid_body_efforts(usdtune, data, tmp_path, recipe):
    run, options = tmp_path / "run", ("--recipe", recipe, "--torque-semantics", "actuator")
    robot = fit(usdtune, data / "recordings/tx40", run, *options)
    path, warnings = export(usdtune, run, "urdf", urdf_text(robot), tmp_path)
    assert "no place for joint_armature" in warnings
    model, tuned = pinocchio.buildModelFromUrdf(str(path)), import_robot(run / "tuned.usda").copy()
    np.testing.assert_allclose(model.friction, tuned.values("joint_friction"), rtol=1e-5)
    np.testing.assert_allclose(model.damping, tuned.values("joint_viscous_friction"), rtol=1e-5)

    motion = np.random.default_rng(0).uniform(-2, 2, (3, 20, 6))
    for field in "dof_armature", "dof_damping", "dof_frictionloss", "jnt_stiffness":
        getattr(tuned.model, field)[:] = 0
    expected = inverse_dynamics(tuned, *motion)
    found = [pinocchio.rnea(model, model.createData(), *row) for row in motion.swapaxes(0, 1)]
    print(f"{recipe}: {np.abs(found - expected).max():.2g} of {np.abs(expected).max():.3g} N m")
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
    if recipe != "auto":
        untuned = pinocchio.buildModelFromUrdf(str(tmp_path / "own.xml"))
        before = pinocchio.rnea(untuned, untuned.createData(), *motion[:, 0])
        assert np.abs(before - expected[0]).max() > 0.1
