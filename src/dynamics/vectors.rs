//! Efforts and motions that Newton 1.9 and MuJoCo 4.1 gave for small stages, read from those stages.

use std::path::Path;

use super::control::enveloped;
use super::specimens::{commands, recorded};
use crate::model::{Articulation, Channels, Envelope};
use crate::usd::{StageOptions, absolute, load_with};

/// Newton computes in 32 bits, and its figures were noted to six places.
const PLACES: f64 = 2e-6;
/// kg·m² of a joint that keeps its speed whatever the effort.
const HELD: f64 = 1e9;
/// A motor's constants, and the firmware's gain.
const MOTOR: &str = "uniform token newton:outputSpace = \"duty\"\nfloat newton:kp = 0.5\n\
                     float newton:kt = 0.6\nfloat newton:resistance = 2\n";
const FIVE_VOLTS: &str = "float newton:supplyVoltage = 5\n";

fn robot(steps_per_second: u32, prims: &str) -> Articulation {
    let text = format!(
        "#usda 1.0\n(\nmetersPerUnit = 1\nupAxis = \"Z\"\n)\n\
         def PhysicsScene \"scene\" (apiSchemas = [\"NewtonSceneAPI\"]) {{\n\
         int newton:timeStepsPerSecond = {steps_per_second}\n}}\n\
         def Xform \"rig\" (apiSchemas = [\"PhysicsArticulationRootAPI\"]) {{\n{}\
         def PhysicsFixedJoint \"anchor\" {{\nrel physics:body1 = </rig/base>\n}}\n{prims}}}\n",
        body("base", 0.05, [0, 0])
    );
    let path = absolute(Path::new("/no/such/folder/rig.usda"));
    let files = [(path.clone(), text.into_bytes())].into_iter();
    let asset = load_with(&path, &StageOptions::default(), files.into()).unwrap();
    asset.simulable().unwrap().clone()
}

fn body(name: &str, inertia: f64, [x, y]: [i32; 2]) -> String {
    format!(
        "def Xform \"{name}\" (apiSchemas = [\"PhysicsRigidBodyAPI\", \"PhysicsMassAPI\"]) {{\n\
         float physics:mass = 1\npoint3f physics:centerOfMass = (0, 0, 0)\n\
         float3 physics:diagonalInertia = ({inertia}, {inertia}, {inertia})\n\
         double3 xformOp:translate = ({x}, {y}, 0)\n\
         uniform token[] xformOpOrder = [\"xformOp:translate\"]\n}}\n"
    )
}

/// Each end is a body, and the joint's place in it.
fn joint(kind: &str, name: &str, ends: [(&str, [i32; 2]); 2], more: &str) -> String {
    let end = |(side, (body, [x, y])): (usize, (&str, [i32; 2]))| {
        format!(
            "rel physics:body{side} = </rig/{body}>\npoint3f physics:localPos{side} = ({x}, {y}, 0)\n"
        )
    };
    let ends: String = ends.into_iter().enumerate().map(end).collect();
    format!(
        "def Physics{kind}Joint \"{name}\" {{\nuniform token physics:axis = \"Z\"\n{ends}{more}}}\n"
    )
}

fn rotor(steps_per_second: u32, inertia: f64, prims: &str) -> Articulation {
    let hinge = joint(
        "Revolute",
        "hinge",
        [("base", [0, 0]), ("disc", [0, 0])],
        "",
    );
    robot(
        steps_per_second,
        &(body("disc", inertia, [0, 0]) + &hinge + prims),
    )
}

/// The joints' motion under one command, from a position and a speed of the first.
fn run(robot: &Articulation, steps: usize, command: f64, start: [f64; 2]) -> Vec<Channels> {
    let mut recording = commands(robot, steps + 1, robot.stepping.timestep, |_, _| command);
    recording.joints[0].position.fill(start[0]);
    recording.joints[0].velocity = Some(vec![start[1]; steps + 1]);
    recorded(robot, &recording).joints
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() < PLACES;
    let found = &found[..expected.len()];
    assert!(
        found.iter().zip(expected).all(is_near),
        "{found:?} is not {expected:?}"
    );
}

#[track_caller]
fn assert_efforts(robot: &Articulation, command: f64, start: [f64; 2], expected: &[f64]) {
    let motion = run(robot, 6, command, start);
    assert_near(motion[0].effort.as_ref().unwrap(), expected);
}

fn duty_servo(steps_per_second: u32, properties: &str, supply: &str) -> Articulation {
    let actuator = format!(
        "def NewtonActuator \"servo\" (apiSchemas = [\"NewtonPDControlAPI\", \"NewtonDCMotorAPI\", \
         \"NewtonCurrentDutyClampingAPI\"]) {{\nrel newton:targets = </rig/hinge>\n{MOTOR}{properties}}}\n"
    );
    rotor(steps_per_second, HELD, &(actuator + supply))
}

fn supplied(steps_per_second: u32, kind: &str, properties: &str) -> Articulation {
    let supply = format!("def {kind} \"supply\" {{\n{properties}}}\n");
    duty_servo(
        steps_per_second,
        "rel newton:powerSupply = </rig/supply>\n",
        &supply,
    )
}

#[test]
fn a_duty_motor_loses_effort_with_speed() {
    let servo = duty_servo(100, FIVE_VOLTS, "");
    for (target, speed, effort) in [
        (1.0, 0.0, 0.75),
        (1.0, 2.0, 0.39),
        (10.0, 2.0, 1.14),
        (10.0, 10.0, -0.3),
    ] {
        assert_efforts(&servo, target, [0.0, speed], &[effort]);
    }
}

#[test]
fn firmware_limits_the_current_by_what_it_believes() {
    let limit = format!("{FIVE_VOLTS}float newton:maxCurrent = 1\n");
    let servo = duty_servo(100, &limit, "");
    for (target, speed, effort) in [
        (10.0, 0.0, 0.6),
        (10.0, 2.0, 0.6),
        (10.0, 7.0, 0.24),
        (-10.0, 20.0, -2.1),
    ] {
        assert_efforts(&servo, target, [0.0, speed], &[effort]);
    }
    let beliefs = "float newton:maxDuty = 0.3\nfloat newton:ktEstimate = 0.8\n\
                   float newton:resistanceEstimate = 3\nfloat newton:voltageEstimate = 12\n\
                   uniform token newton:voltageSource = \"nominal\"\n";
    let servo = duty_servo(100, &(limit + beliefs), "");
    for (target, speed, effort) in [(10.0, 0.0, 0.375), (10.0, 2.0, 0.09), (-10.0, 2.0, -0.535)] {
        assert_efforts(&servo, target, [0.0, speed], &[effort]);
    }
}

#[test]
fn a_source_sags_one_step_after_its_load() {
    let source = "float newton:nominalVoltage = 6\nfloat newton:resistance = 0.5\n";
    let stiff = supplied(100, "NewtonDCSource", source);
    assert_efforts(&stiff, 10.0, [0.0; 2], &[1.8, 1.44, 1.44]);
    // Above the free speed the motor feeds the source, whose voltage rises to 6.6 V.
    assert_efforts(&stiff, 10.0, [0.0, 15.0], &[-0.9, -0.72]);
    let slow = supplied(
        100,
        "NewtonDCSource",
        &format!("{source}float newton:busTimeConstant = 0.02\n"),
    );
    assert_efforts(&slow, 10.0, [0.0; 2], &[1.8, 1.632694, 1.543142, 1.495208]);
}

#[test]
fn a_battery_polarizes_and_disconnects() {
    let battery = "float newton:capacity = 100\nfloat[] newton:openCircuitVoltage = [5, 6, 7]\n\
                   float[] newton:stateOfChargeBreakpoints = [0, 0.2, 1]\nfloat newton:resistance = 0.1\n\
                   float[] newton:polarizationResistance = [0.2]\nfloat[] newton:polarizationTimeConstant = [1]\n\
                   float newton:initialStateOfCharge = 0.8\n";
    for (least, last) in [(0.0, 1.877398), (6.3, 0.0)] {
        let servo = supplied(
            10,
            "NewtonBattery",
            &format!("{battery}float newton:minVoltage = {least}\n"),
        );
        assert_efforts(&servo, 10.0, [0.0; 2], &[2.025, 1.910055, 1.892471, last]);
    }
}

fn mjc_actuator(properties: &str) -> String {
    format!("def MjcActuator \"actuator\" {{\nrel mjc:target = </rig/hinge>\n{properties}}}\n")
}

fn lag(kind: &str, is_early: bool) -> String {
    format!(
        "uniform token mjc:dynType = \"{kind}\"\nuniform double[] mjc:dynPrm = [0.05]\n\
         uniform bool mjc:actEarly = {is_early}\n"
    )
}

fn servo_gains(stiffness: f64, third: f64) -> String {
    format!(
        "uniform token mjc:biasType = \"affine\"\nuniform double[] mjc:gainPrm = [{stiffness}]\n\
         uniform double[] mjc:biasPrm = [0, -{stiffness}, {third}]\n"
    )
}

#[test]
fn each_kind_of_activation_builds_a_motors_effort_up() {
    for (kind, is_early, efforts) in [
        ("filter", false, [0.0, 0.4, 0.72, 0.976]),
        ("filterexact", false, [0.0, 0.362538, 0.659360, 0.902377]),
        (
            "filterexact",
            true,
            [0.362538, 0.659360, 0.902377, 1.101342],
        ),
        ("integrator", false, [0.0, 0.02, 0.04, 0.06]),
    ] {
        let motor = mjc_actuator(&(lag(kind, is_early) + "uniform double[] mjc:gainPrm = [2]\n"));
        assert_efforts(&rotor(100, HELD, &motor), 1.0, [0.0; 2], &efforts);
    }
}

#[test]
fn a_lagged_servo_ends_where_mujocos_does() {
    for (lag, end) in [
        (String::new(), 0.502738),
        (lag("filter", false), 0.508615),
        (lag("filterexact", true), 0.507865),
    ] {
        let servo = rotor(100, 0.05, &mjc_actuator(&(lag + &servo_gains(10.0, -1.0))));
        assert_near(&run(&servo, 50, 0.5, [0.0; 2])[0].position[50..], &[end]);
    }
}

#[test]
fn a_gain_may_vary_with_position_and_speed() {
    let gain =
        "uniform token mjc:gainType = \"affine\"\nuniform double[] mjc:gainPrm = [2, 0.5, -0.25]\n";
    let motor = rotor(100, HELD, &mjc_actuator(gain));
    assert_efforts(&motor, 3.0, [1.0, 2.0], &[6.0]);
    assert_efforts(&motor, 3.0, [0.0, 4.0], &[3.0]);
}

#[test]
fn a_positive_third_bias_is_a_damping_ratio() {
    let servo = rotor(100, 0.05, &mjc_actuator(&servo_gains(100.0, 1.0)));
    assert_efforts(&servo, 0.0, [0.0, 1.0], &[-4.472136]);
}

#[test]
fn a_parallelogram_moves_as_each_kind_of_loop_joint_lets_it() {
    let bodies = [("crank", [0, 0]), ("coupler", [0, 1]), ("rocker", [2, 0])];
    let tree = bodies.map(|(name, at)| body(name, 0.05, at)).concat()
        + &joint(
            "Revolute",
            "hinge",
            [("base", [0, 0]), ("crank", [0, 0])],
            "",
        )
        + &joint(
            "Revolute",
            "knee",
            [("crank", [0, 1]), ("coupler", [0, 0])],
            "",
        )
        + &joint(
            "Revolute",
            "pivot",
            [("base", [2, 0]), ("rocker", [0, 0])],
            "",
        )
        + &mjc_actuator("");
    for (kind, early, late) in [
        (
            "Revolute",
            [0.004636, -0.004636, 0.004636],
            [0.114091, -0.114091, 0.114091],
        ),
        (
            "Spherical",
            [0.004636, -0.004636, 0.004636],
            [0.114091, -0.114091, 0.114090],
        ),
        (
            "Fixed",
            [0.001651, -0.000015, 0.003269],
            [0.001342, -0.000011, 0.002660],
        ),
        (
            "Prismatic",
            [0.004857, -0.004857, 0.0],
            [0.119524, -0.119524, 0.0],
        ),
    ] {
        let ends = [("coupler", [2, 0]), ("rocker", [0, 1])];
        let closing = joint(
            kind,
            "closing",
            ends,
            "uniform bool physics:excludeFromArticulation = true\n",
        );
        let motion = run(&robot(500, &(tree.clone() + &closing)), 250, 1.0, [0.0; 2]);
        for (step, expected) in [(50, early), (250, late)] {
            let at = |name| motion.iter().find(|own| own.name == name).unwrap().position[step];
            assert_near(&["hinge", "knee", "pivot"].map(at), &expected);
        }
    }
}

/// These follow from the equations in PhysX's source. PhysX was not run.
#[test]
fn an_envelope_bounds_the_effort_by_the_speed_that_it_leads_to() {
    for (max_speed, gradient, resistance, speed, effort) in [
        (5.0, 0.5, 0.0, 0.0, 7.142857),
        (5.0, 0.5, 0.0, 2.0, 4.285714),
        (5.0, 0.5, 0.0, 8.0, 0.0),
        (f64::INFINITY, 0.0, 1.0, 0.0, 8.333333),
        (f64::INFINITY, 0.0, 1.0, 2.0, 6.666667),
    ] {
        let envelope = Envelope {
            max_speed,
            gradient,
            resistance,
        };
        let impulse = enveloped(&envelope, 10.0, (1e3, 0.0), (speed, 20.0), 0.01);
        assert_near(&[impulse / 0.01], &[effort]);
    }
}
