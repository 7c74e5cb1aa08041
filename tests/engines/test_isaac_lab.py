"""What usdtune writes for Isaac Lab, against that project's source. Isaac Lab itself is not run."""

import csv
import importlib.util
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

from reference.authoring import Tree
from reference.binary import CHECKOUT
from reference.isaac_lab import MockRobot, apply_event, run_module, tensor
from reference.motion import from_rest, multisine, sample_times
from reference.newton_import import import_robot
from reference.replay import replay

DEMO = CHECKOUT / "usd-fixtures/demo"
JOINTS = ["waist", "shoulder", "elbow", "wrist"]
ENVIRONMENTS = 40
FIELDS = {
    "joint_friction": "joint_friction_coeff",
    "joint_viscous_friction": "joint_viscous_friction_coeff",
    "joint_armature": "joint_armature",
    "joint_stiffness": "joint_stiffness",
    "joint_damping": "joint_damping",
}


@pytest.fixture(scope="module")
def run(usdtune, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "run"
    usdtune.fit(DEMO / "arm.usda", DEMO / "train.csv", folder, "--holdout", DEMO / "holdout.csv")
    return folder


def exported(usdtune, source, *options):
    done = usdtune("export", source, "--to", "isaac-lab", *options)
    names = run_module(done.stdout)
    return names["SIM_CFG"], names["ROBOT_CFG"], done.stderr


def each(group, field):
    value = getattr(group, field)
    return [value[name] if isinstance(value, dict) else value for name in group.joint_names_expr]


def test_the_module_has_the_layers_values(usdtune, run):
    simulation, robot, warnings = exported(usdtune, run)
    assert warnings == ""
    assert (simulation.dt, simulation.physics.solver_cfg.integrator) == (0.002, "implicitfast")
    assert robot.spawn.usd_path == str((run / "tuned.usda").resolve())
    ((_, group),), tuned = robot.actuators.items(), import_robot(run / "tuned.usda")
    assert (group.kind, group.joint_names_expr) == ("ImplicitActuatorCfg", JOINTS)
    for kind in FIELDS:
        found = each(group, kind.removeprefix("joint_"))
        np.testing.assert_allclose(found, tuned.values(kind), rtol=1e-5, err_msg=kind)
    assert each(group, "joint_effort_limit") == [60, 80, 40, 12]


def test_the_module_for_physx_has_its_solver(usdtune):
    simulation, robot, _ = exported(usdtune, DEMO / "arm.usda", "--engine", "physx")
    assert simulation.physics.kind == "PhysxCfg"
    assert robot.spawn.articulation_props.solver_position_iteration_count > 0
    assert each(robot.actuators["implicit"], "dynamic_friction") == [0] * 4


def explicit_arm(friction):
    """A delay, a motor's curve, and both with an integral gain."""
    tree, delay = Tree("RRR", seed=1, branching=False), {"int newton:delaySteps": 4}
    curve = {"saturationEffort": 9, "velocityLimit": 3, "maxMotorEffort": 6}
    curve = {f"float newton:{name}": value for name, value in curve.items()}
    pd, pid = "NewtonPDControlAPI", "NewtonPIDControlAPI"
    late, motor = "NewtonActuatorDelayAPI", "NewtonDCMotorClampingAPI"
    parts = [
        (delay, (pd, late)),
        (curve, (pd, motor)),
        (delay | curve | {"float newton:ki": 200}, (pid, late, motor)),
    ]
    for joint, (values, schemas) in zip(tree.joints, parts, strict=True):
        target = {"rel newton:targets": joint.without_drive().target}
        gains = {"float newton:kp": 60, "float newton:kd": 3}
        tree.add("NewtonActuator", target | gains | values, *schemas)
        joint.set({"float newton:friction": friction})
    return tree


def test_explicit_actuators_get_their_classes_and_what_is_lost_is_priced(usdtune, tmp_path):
    truth, time = (
        import_robot(explicit_arm(0.5).write(tmp_path / "true.usda")),
        sample_times(5, 250),
    )
    commands = from_rest(truth.joints, time, np.zeros(3), 0.3 * multisine(time, 3, (0.4, 1.3), 0))
    log = replay(truth, commands).recording.as_measured(1e-4, 5e-3, 0).write(tmp_path / "log.csv")
    stage = explicit_arm(0).write(tmp_path / "start.usda")
    report = usdtune.fit(stage, log, tmp_path / "run", "--select", "joint_friction")
    _, robot, warning = exported(usdtune, tmp_path / "run")
    delayed, motor = robot.actuators["delayed_4"], robot.actuators["dc_motor"]
    assert (delayed.kind, delayed.min_delay, delayed.max_delay) == ("DelayedPDActuatorCfg", 4, 4)
    assert delayed.joint_names_expr[0] == "joint0"
    curve = ("saturation_effort", "actuator_velocity_limit", "actuator_effort_limit", "stiffness")
    assert [each(motor, field)[0] for field in curve] == [9, 3, 6, 60]
    assert "an integral gain (joint2)" in warning
    held, tuned = map(float, re.search(r"error is (\S+) in place of (\S+)", warning).groups())
    reported = report["validation_comparison"]["overall"]["position"]["tuned"]
    assert tuned == pytest.approx(reported, rel=0.01)
    assert held > 3 * tuned


def mock_of(usdtune, layer):
    robot, links = import_robot(layer), usdtune.json("inspect", layer)["links"]
    data = {field: robot.values(kind) for kind, field in FIELDS.items()}
    data["joint_pos_limits"] = robot.model.jnt_range
    source = robot.newton_model
    assert [path.split("/")[-1] for path in source.body_label] == [own["name"] for own in links]
    data["body_mass"] = source.body_mass.numpy()
    data["body_inertia"] = source.body_inertia.numpy().reshape(-1, 9)
    data["body_com_pose_b"] = np.pad(source.body_com.numpy(), ((0, 0), (0, 4)))
    data = {key: tensor(np.array([own] * ENVIRONMENTS, dtype=float)) for key, own in data.items()}
    return MockRobot(JOINTS, [own["name"] for own in links], data)


def values_of(robot):
    """For each of usdtune's names, its value in every environment."""
    data, found = robot.data, {}
    for k, joint in enumerate(robot.joint_names):
        found |= {f"{kind}:{joint}": getattr(data, own)[:, k] for kind, own in FIELDS.items()}
    for k, link in enumerate(robot.body_names):
        found[f"link_mass:{link}"] = data.body_mass[:, k]
        for place, axis in enumerate("xyz"):
            found[f"link_com.{axis}:{link}"] = data.body_com_pose_b[:, k, place]
            found[f"link_inertia.{axis * 2}:{link}"] = data.body_inertia[:, k, 4 * place]
    return {name: np.array(values) for name, values in found.items()}


@pytest.fixture(scope="module")
def ensemble(usdtune, run):
    scales = "link_mass:hand=0.8:1.2,link_inertia:hand=0.5:2,link_inertia:turret=0.5:2"
    options = ("--scale", scales, "--add", "link_com:forearm=-0.01:0.01", "--count", 30)
    usdtune("randomize", "--from", run, *options, "--out", run.parent / "ensemble")
    return run.parent / "ensemble"


def test_events_vary_what_they_mean_to_and_nothing_else(usdtune, run, ensemble):
    robot = mock_of(usdtune, run / "tuned.usda")
    before, events = values_of(robot), json.loads((ensemble / "isaac_lab.json").read_text())
    for seed, term in enumerate(events["events"].values()):
        apply_event(robot, term["func"], term["params"], seed)
    varied = json.loads((ensemble / "ensemble.json").read_text())["parameters"]
    ranges = {p["name"]: p["range"] for p in varied if p["name"] not in events["not_exported"]}
    assert {"joint_friction:waist", "joint_viscous_friction:waist"} <= set(events["not_exported"])
    assert {"link_inertia.xx:turret", "link_com.x:forearm", "joint_armature:waist"} <= set(ranges)
    for name, values in values_of(robot).items():
        if name not in ranges:
            np.testing.assert_array_equal(values, before[name], err_msg=name)
            continue
        low, high = ranges[name]
        assert np.ptp(values) > 0.6 * (high - low), name
        assert np.abs(values - (low + high) / 2).max() < 0.52 * (high - low), name


def test_friction_is_exported_where_there_is_no_viscous_friction_to_harm(usdtune, tmp_path):
    drawn = ("--add", "joint_friction=1:1", "--count", 1, "--out", tmp_path / "rough")
    usdtune("randomize", "--stage", DEMO / "arm.usda", *drawn)
    stage = tmp_path / "rough/sample_0000.usda"
    drawn = ("--scale", "joint_friction=0.5:2", "--count", 2, "--out", tmp_path / "ensemble")
    usdtune("randomize", "--stage", stage, *drawn)
    robot = mock_of(usdtune, stage)
    for term in json.loads((tmp_path / "ensemble/isaac_lab.json").read_text())["events"].values():
        apply_event(robot, term["func"], term["params"], 0)
    friction = robot.data.joint_friction_coeff
    assert 0.5 <= friction.min() < 0.7 < 1.8 < friction.max() <= 2
    assert not robot.data.joint_viscous_friction_coeff.any()


def test_our_event_gives_each_environment_one_whole_row(usdtune, run, ensemble):
    spec = importlib.util.spec_from_file_location("event", CHECKOUT / "python/usdtune/isaac_lab.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    robot, samples = mock_of(usdtune, run / "tuned.usda"), ensemble / "samples.csv"
    env = SimpleNamespace(scene={"robot": robot}, num_envs=ENVIRONMENTS)
    before = values_of(robot)
    with samples.open() as file:
        rows = list(csv.DictReader(file))
    for env_ids in None, tensor([3, 5]):
        module.draw_samples(env, env_ids, str(samples))
        after = values_of(robot)
        drawn = [name for name in after if name in rows[0]]
        table = {tuple(float(row[name]) for name in drawn) for row in rows}
        found = set(zip(*(after[name] for name in drawn), strict=True))
        assert len(drawn) > 20
        assert len(found) > 10
        assert found <= table
        for name in after.keys() - drawn:
            np.testing.assert_array_equal(after[name], before[name], err_msg=name)

    robot.cfg.actuators["all"].class_type.is_implicit_model = False
    with pytest.warns(UserWarning, match="joint_stiffness:waist"):
        module.draw_samples(env, None, str(samples))
