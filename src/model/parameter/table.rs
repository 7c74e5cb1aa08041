//! One row for each type of value.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::accessors::{self, TENSOR_ENTRIES, change_pid, duty_motor, output_per_effort, servo};
use super::capability::{Domain, Requirement};
use super::prior::{Prior, SearchRange, Tolerance, Transform};
use super::row::Property::{
    DependsOnClock, Gain, LinearInEfforts, OfRecording, SharedByAxes, Signed, SignedAfterFirst,
    Threshold,
};
use super::row::{Fitting, Row, Subject};
use crate::model::engine::Engine;

const EFFORT: [&str; 2] = ["N·m", "N"];
const POSITION: [&str; 2] = ["rad", "m"];
const SPEED: [&str; 2] = ["rad/s", "m/s"];
const STIFFNESS: [&str; 2] = ["N·m/rad", "N/m"];
const DAMPING: [&str; 2] = ["N·m·s/rad", "N·s/m"];
const LENGTH: [&str; 2] = ["m"; 2];
const MOMENT: [&str; 2] = ["kg·m²"; 2];

const REPLAYS: &[Domain] = &[Domain::Motion];
/// For what acts between a motor and its link.
const MOTOR_SIDE: &[Domain] = &[Domain::Motion, Domain::ActuatorTorque];
const EVERY_COMPARISON: &[Domain] = &[Domain::Motion, Domain::ActuatorTorque, Domain::LinkTorque];

const SOFT_CONSTRAINTS: &[Engine] = &[Engine::Newton, Engine::Mujoco];

const SLOW_MOTION: &str = "record slow motion of this joint in both directions";
const FAST_MOTION: &str = "record faster motion of this joint";
const SHARP_MOTION: &str = "record sharper accelerations, such as a chirp or steps";
const AGAINST_A_LOAD: &str = "record commands that move this joint against a load";
const SATURATION: &str = "record steps large enough to saturate the actuator";
const VARIED_POSES: &str = "record poses in which gravity loads the joints differently";

/// Declares each type together with its row, so that none can lack one.
macro_rules! table {
    ($($(#[$attribute:meta])* $kind:ident => $row:expr,)*) => {
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
            strum::EnumMessage,
        )]
        #[serde(rename_all = "snake_case")]
        pub enum ParameterType {
            $($(#[$attribute])* $kind,)*
        }

        impl ParameterType {
            /// In the table's order.
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub const fn row(self) -> &'static Row {
                const ROWS: &[Row] = &[$($row,)*];
                &ROWS[self as usize]
            }
        }
    };
}

// A type that cannot be fitted is in no file that users write, and so is skipped by serde.
table! {
    /// Coulomb friction.
    JointFriction => Row {
        name: "joint_friction",
        subject: Subject::Joint,
        components: &[("", EFFORT)],
        get: |robot, at| Some(robot.joints[at.target].friction),
        set: accessors::set_friction,
        properties: &[LinearInEfforts, SharedByAxes],
        fitting: Some(Fitting {
            shown_by: MOTOR_SIDE,
            requires: Requirement::None,
            prior: |_, _, usual| {
                Prior::passive(0.05 * usual.effort, 0.15 * usual.effort, 1.4).alike_within(0.3)
            },
            advice: SLOW_MOTION,
        }),
    },
    /// Breakaway friction.
    JointStaticFriction => Row {
        name: "joint_static_friction",
        subject: Subject::Joint,
        components: &[("", EFFORT)],
        get: |robot, at| Some(robot.joints[at.target].static_friction),
        set: |robot, at, value| robot.joints[at.target].static_friction = value,
        properties: &[],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::Engines(
                &[Engine::Physx],
                "this engine has one value for breakaway and sliding friction",
                "select joint_friction, or tune for --engine physx",
            ),
            prior: |_, _, usual| Prior::passive(0.05 * usual.effort, 0.1 * usual.effort, 1.0),
            advice: SLOW_MOTION,
        }),
    },
    /// PhysX's friction per unit of the load that a joint carries.
    JointLoadFriction => Row {
        name: "joint_load_friction",
        subject: Subject::Joint,
        components: &[("", [""; 2])],
        get: |robot, at| Some(robot.joints[at.target].load_friction),
        set: |robot, at, value| robot.joints[at.target].load_friction = value,
        properties: &[],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::NoOtherFriction,
            prior: |_, _, _| Prior::passive(0.005, 0.02, 2.0),
            advice: SLOW_MOTION,
        }),
    },
    /// Passive damping.
    JointViscousFriction => Row {
        name: "joint_viscous_friction",
        subject: Subject::Joint,
        components: &[("", DAMPING)],
        get: |robot, at| Some(robot.joints[at.target].viscous_friction),
        set: |robot, at, value| robot.joints[at.target].viscous_friction = value,
        properties: &[DependsOnClock, LinearInEfforts, SharedByAxes],
        fitting: Some(Fitting {
            shown_by: MOTOR_SIDE,
            requires: Requirement::None,
            prior: |_, _, usual| {
                Prior::passive(0.05 * usual.damping(), 0.15 * usual.damping(), 1.4)
                    .alike_within(0.3)
            },
            advice: FAST_MOTION,
        }),
    },
    JointArmature => Row {
        name: "joint_armature",
        subject: Subject::Joint,
        components: &[("", ["kg·m²", "kg"])],
        get: |robot, at| Some(robot.joints[at.target].armature),
        set: |robot, at, value| robot.joints[at.target].armature = value,
        properties: &[DependsOnClock, LinearInEfforts, SharedByAxes],
        fitting: Some(Fitting {
            shown_by: MOTOR_SIDE,
            requires: Requirement::None,
            prior: |_, _, usual| {
                Prior::passive(0.1 * usual.inertia, usual.inertia, 2.5).alike_within(0.15)
            },
            advice: SHARP_MOTION,
        }),
    },
    JointStiffness => Row {
        name: "joint_stiffness",
        subject: Subject::Joint,
        components: &[("", STIFFNESS)],
        get: |robot, at| Some(servo(robot, at)?.gains().0),
        set: |robot, at, value| change_pid(robot, at, |pd, _| pd.stiffness = value),
        properties: &[Gain, LinearInEfforts],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::None,
            prior: |robot, at, usual| {
                let stiffness = usual.stiffness() * output_per_effort(robot, at);
                Prior::gain(0.02 * stiffness, stiffness)
            },
            advice: AGAINST_A_LOAD,
        }),
    },
    /// The drive's damping.
    JointDamping => Row {
        name: "joint_damping",
        subject: Subject::Joint,
        components: &[("", DAMPING)],
        get: |robot, at| Some(servo(robot, at)?.gains().1),
        set: |robot, at, value| change_pid(robot, at, |pd, _| pd.damping = value),
        properties: &[DependsOnClock, Gain, LinearInEfforts],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::None,
            // Narrower than viscous friction's, which so takes what the data leaves to either.
            prior: |robot, at, usual| {
                let damping = usual.damping() * output_per_effort(robot, at);
                Prior { deviation: 2.0, ..Prior::gain(0.05 * damping, 0.3 * damping) }
            },
            advice: FAST_MOTION,
        }),
    },
    JointIntegralGain => Row {
        name: "joint_integral_gain",
        subject: Subject::Joint,
        components: &[("", ["N·m/(rad·s)", "N/(m·s)"])],
        get: |robot, at| Some(servo(robot, at)?.law.linearisation().integral_gain),
        set: |robot, at, value| change_pid(robot, at, |_, term| term.gain = value),
        properties: &[DependsOnClock],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::NewtonActuator,
            prior: |robot, at, usual| {
                let stiffness = usual.stiffness() * output_per_effort(robot, at);
                Prior::gain(0.1 * stiffness, stiffness)
            },
            advice: AGAINST_A_LOAD,
        }),
    },
    ActuatorCommandDelaySeconds => Row {
        name: "actuator_command_delay_seconds",
        subject: Subject::Joint,
        components: &[("", ["s"; 2])],
        get: accessors::delay,
        set: accessors::set_delay,
        properties: &[DependsOnClock],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::NewtonActuator,
            prior: |_, _, _| Prior {
                transform: Transform::Linear { unit: 0.01 },
                deviation: 5.0,
                typical: Some((0.02, 2.0)),
                range: SearchRange::UpTo(0.25),
                tolerance: Tolerance::FactorUnlessZero(2.0),
                likeness: Some(0.2),
            },
            advice: SHARP_MOTION,
        }),
    },
    /// The time constant with which a servo's command is smoothed.
    ActuatorCommandLagSeconds => Row {
        name: "actuator_command_lag_seconds",
        subject: Subject::Joint,
        components: &[("", ["s"; 2])],
        get: accessors::lag,
        set: accessors::set_lag,
        properties: &[DependsOnClock],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::MjcServo,
            prior: |_, _, _| Prior {
                transform: Transform::Linear { unit: 0.01 },
                deviation: 5.0,
                typical: Some((0.02, 2.0)),
                range: SearchRange::UpTo(0.5),
                tolerance: Tolerance::FactorUnlessZero(2.0),
                likeness: Some(0.2),
            },
            advice: SHARP_MOTION,
        }),
    },
    ActuatorMaxEffort => Row {
        name: "actuator_max_effort",
        subject: Subject::Joint,
        components: &[("", EFFORT)],
        get: accessors::max_effort,
        set: accessors::set_max_effort,
        properties: &[Threshold],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::None,
            prior: |_, _, usual| Prior::rating(0.01 * usual.effort, 0.6 * usual.top_effort, 0.9),
            advice: SATURATION,
        }),
    },
    /// A motor's stall effort, free speed and largest effort.
    ActuatorDcMotor => Row {
        name: "actuator_dc_motor",
        subject: Subject::Joint,
        components: &[("stall_effort", EFFORT), ("free_speed", SPEED), ("max_effort", EFFORT)],
        get: accessors::dc_motor,
        set: accessors::set_dc_motor,
        properties: &[Threshold],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::NewtonActuator,
            prior: |_, at, usual| {
                [
                    Prior::rating(0.01 * usual.effort, 0.8 * usual.top_effort, 0.9),
                    Prior::rating(0.01 * usual.top_speed, 1.3 * usual.top_speed, 0.4),
                    Prior::rating(0.01 * usual.effort, 0.6 * usual.top_effort, 0.9),
                ][at.component]
            },
            advice: SATURATION,
        }),
    },
    /// What motion shows of a duty motor: the effort of a full duty at standstill, and the damping
    /// of its back-EMF.
    ActuatorDutyMotor => Row {
        name: "actuator_duty_motor",
        subject: Subject::Joint,
        components: &[("stall_effort", EFFORT), ("back_emf", DAMPING)],
        get: |robot, at| {
            let motor = duty_motor(robot, at)?;
            Some([motor.stall_effort(), motor.back_emf()][at.component])
        },
        set: accessors::set_duty_motor,
        properties: &[],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::DutyMotor,
            prior: |_, _, _| Prior::near_authored(Transform::Ratio, 0.7, 3.0).alike_within(0.1),
            advice: SATURATION,
        }),
    },
    /// The current to which firmware limits a duty motor.
    ActuatorMaxCurrent => Row {
        name: "actuator_max_current",
        subject: Subject::Joint,
        components: &[("", ["A"; 2])],
        get: |robot, at| Some(duty_motor(robot, at)?.limits.max_current),
        set: |robot, at, value| {
            accessors::change_duty_motor(robot, at, |motor| motor.limits.max_current = value);
        },
        properties: &[Threshold],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::DutyMotor,
            prior: |robot, at, usual| {
                let constant = duty_motor(robot, at).map_or(1.0, |motor| motor.torque_constant);
                Prior::rating(0.01 * usual.effort / constant, 0.6 * usual.top_effort / constant, 0.9)
            },
            advice: SATURATION,
        }),
    },
    JointLimits => Row {
        name: "joint_limits",
        subject: Subject::Joint,
        components: &[("lower", POSITION), ("upper", POSITION)],
        get: accessors::limit,
        set: accessors::set_limit,
        properties: &[Threshold, Signed],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::None,
            prior: |robot, at, usual| Prior {
                transform: Transform::Linear {
                    unit: robot.joints[at.target].kind.pick(0.05, 0.005),
                },
                deviation: 100.0,
                typical: Some((usual.reach[at.component], 0.1)),
                range: SearchRange::Within(100.0),
                tolerance: Tolerance::Factor(1.0),
                likeness: None,
            },
            advice: "record motion that presses this joint against its limit",
        }),
    },
    #[serde(skip)]
    JointLimitSpring => Row {
        name: "joint_limit_spring",
        subject: Subject::Joint,
        components: &[("stiffness", STIFFNESS), ("damping", DAMPING)],
        get: accessors::limit_spring,
        set: accessors::set_limit_spring,
        properties: &[],
        fitting: None,
    },
    #[serde(skip)]
    JointVelocityLimit => Row {
        name: "joint_velocity_limit",
        subject: Subject::Joint,
        components: &[("", SPEED)],
        get: |robot, at| Some(robot.joints[at.target].velocity_limit),
        set: |robot, at, value| robot.joints[at.target].velocity_limit = value,
        properties: &[Threshold],
        fitting: None,
    },
    /// A passive spring, such as a counterbalance.
    JointSpring => Row {
        name: "joint_spring",
        subject: Subject::Joint,
        components: &[("stiffness", STIFFNESS), ("rest", POSITION)],
        get: accessors::spring,
        set: accessors::set_spring,
        properties: &[SharedByAxes, SignedAfterFirst],
        fitting: Some(Fitting {
            shown_by: MOTOR_SIDE,
            requires: Requirement::Engines(
                SOFT_CONSTRAINTS,
                "this engine has no passive joint spring",
                "tune for --engine newton or mujoco",
            ),
            prior: |robot, at, usual| {
                let unit = robot.joints[at.target].kind.pick(0.5, 0.05);
                let stiffness = usual.effort / usual.travel.max(0.1 * unit);
                [
                    Prior::passive(0.05 * stiffness, 0.3 * stiffness, 1.0),
                    Prior::near_authored(Transform::Linear { unit }, 2.0, 8.0),
                ][at.component]
            },
            advice: "record slow motion through the whole range of this joint",
        }),
    },
    /// How fast a loaded joint creeps where friction should hold it. Lower sticks more firmly.
    JointFrictionCreep => Row {
        name: "joint_friction_creep",
        subject: Subject::Joint,
        components: &[("", ["s"; 2])],
        get: |robot, at| Some(robot.joints[at.target].friction_softness.creep()),
        set: |robot, at, value| {
            let step = robot.stepping.substep();
            robot.joints[at.target].friction_softness.set_creep(value, step);
        },
        properties: &[SharedByAxes],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::Engines(
                SOFT_CONSTRAINTS,
                "this engine's friction never creeps",
                "select joint_static_friction instead",
            ),
            prior: |_, _, _| Prior {
                range: SearchRange::Between(1e-5, 5e-3),
                ..Prior::near_authored(Transform::Ratio, 3.0, 0.0).alike_within(0.5)
            },
            advice: "record this joint holding still under a load",
        }),
    },
    LinkMass => Row {
        name: "link_mass",
        subject: Subject::Link,
        components: &[("", ["kg"; 2])],
        get: |robot, at| Some(robot.links[at.target].inertia.mass),
        set: accessors::set_mass,
        properties: &[LinearInEfforts],
        fitting: Some(Fitting {
            shown_by: EVERY_COMPARISON,
            requires: Requirement::Mass,
            prior: |_, _, _| Prior::near_authored(Transform::Ratio, 0.3, 3.0).alike_within(0.05),
            advice: VARIED_POSES,
        }),
    },
    LinkCom => Row {
        name: "link_com",
        subject: Subject::Link,
        components: &[("x", LENGTH), ("y", LENGTH), ("z", LENGTH)],
        get: |robot, at| Some(robot.links[at.target].inertia.com[at.component]),
        set: |robot, at, value| robot.links[at.target].inertia.com[at.component] = value,
        properties: &[Signed, LinearInEfforts],
        fitting: Some(Fitting {
            shown_by: EVERY_COMPARISON,
            requires: Requirement::Mass,
            prior: |robot, at, _| {
                let unit = robot.links[at.target].inertia.extent();
                Prior::near_authored(Transform::Shift { unit }, 0.3, 4.0).alike_within(0.1)
            },
            advice: VARIED_POSES,
        }),
    },
    LinkInertia => Row {
        name: "link_inertia",
        subject: Subject::Link,
        components: &[
            ("xx", MOMENT), ("yy", MOMENT), ("zz", MOMENT),
            ("xy", MOMENT), ("xz", MOMENT), ("yz", MOMENT),
        ],
        get: |robot, at| Some(robot.links[at.target].inertia.tensor[TENSOR_ENTRIES[at.component]]),
        set: accessors::set_tensor_entry,
        properties: &[DependsOnClock, Signed],
        fitting: Some(Fitting {
            shown_by: EVERY_COMPARISON,
            requires: Requirement::Mass,
            prior: |_, _, _| Prior::near_authored(Transform::LogCholesky, 0.3, 4.0),
            advice: SHARP_MOTION,
        }),
    },
    /// Coulomb's coefficient of a collider.
    MaterialFriction => Row {
        name: "material_friction",
        subject: Subject::Collider,
        components: &[("", [""; 2])],
        get: |robot, at| Some(robot.contact.colliders[at.target].grip.friction),
        set: |robot, at, value| robot.set_friction(at.target, value),
        properties: &[],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::None,
            prior: |_, _, _| Prior {
                // Soft rubber has about 2.
                range: SearchRange::UpTo(5.0),
                tolerance: Tolerance::Factor(1.5),
                ..Prior::passive(0.02, 0.3, 1.5)
            },
            advice: "record a longer slide, or several at different speeds",
        }),
    },
    /// A property of the recording: fitted and reported, never written.
    EncoderOffset => Row {
        name: "encoder_offset",
        subject: Subject::Joint,
        components: &[("", POSITION)],
        get: |robot, at| Some(robot.joints[at.target].encoder_offset),
        set: |robot, at, value| robot.joints[at.target].encoder_offset = value,
        properties: &[Signed, OfRecording],
        fitting: Some(Fitting {
            shown_by: EVERY_COMPARISON,
            requires: Requirement::None,
            prior: |robot, at, _| {
                let unit = robot.joints[at.target].kind.pick(0.05, 0.005);
                Prior::near_authored(Transform::Linear { unit }, 1.0, 10.0)
            },
            advice: VARIED_POSES,
        }),
    },
    /// The play between a joint's motor and its encoder. No engine holds it.
    JointBacklash => Row {
        name: "joint_backlash",
        subject: Subject::Joint,
        components: &[("", POSITION)],
        get: |robot, at| Some(robot.joints[at.target].backlash),
        set: |robot, at, value| robot.joints[at.target].backlash = value,
        properties: &[OfRecording],
        fitting: Some(Fitting {
            shown_by: REPLAYS,
            requires: Requirement::None,
            prior: |robot, at, _| {
                let unit = robot.joints[at.target].kind.pick(0.01, 0.001);
                Prior::passive(unit, unit, 1.0)
            },
            advice: SLOW_MOTION,
        }),
    },
    /// How far the robot's mounting was from level. A property of the recording.
    MountingTilt => Row {
        name: "mounting_tilt",
        subject: Subject::Robot,
        components: &[("x", ["rad"; 2]), ("y", ["rad"; 2])],
        get: |robot, at| Some(robot.setup.tilt[at.component]),
        set: |robot, at, value| robot.setup.tilt[at.component] = value,
        properties: &[Signed, OfRecording],
        fitting: Some(Fitting {
            shown_by: EVERY_COMPARISON,
            requires: Requirement::None,
            prior: |_, _, _| Prior::near_authored(Transform::Linear { unit: 0.05 }, 1.0, 10.0),
            advice: VARIED_POSES,
        }),
    },
    /// A point mass that a link carried. A property of the recording.
    Payload => Row {
        name: "payload",
        subject: Subject::Payload,
        components: &[("mass", ["kg"; 2]), ("x", LENGTH), ("y", LENGTH), ("z", LENGTH)],
        get: accessors::payload,
        set: accessors::set_payload,
        properties: &[SignedAfterFirst, OfRecording],
        fitting: Some(Fitting {
            shown_by: EVERY_COMPARISON,
            requires: Requirement::None,
            prior: |robot, at, _| {
                let mass = accessors::moving_mass(robot).max(1e-3);
                // Denser robots carry their tools no further out: this goes with size.
                let unit = 0.05 * mass.cbrt();
                match at.component {
                    0 => Prior::passive(0.01 * mass, 0.01 * mass, 1.0),
                    _ => Prior::near_authored(Transform::Shift { unit }, 1.0, 5.0),
                }
            },
            advice: VARIED_POSES,
        }),
    },
    /// What an effort sensor reads at zero effort. A property of the recording.
    TorqueSensorOffset => Row {
        name: "torque_sensor_offset",
        subject: Subject::Joint,
        components: &[("", EFFORT)],
        get: |robot, at| Some(robot.joints[at.target].sensor_offset),
        set: |robot, at, value| robot.joints[at.target].sensor_offset = value,
        properties: &[Signed, OfRecording],
        fitting: Some(Fitting {
            shown_by: EVERY_COMPARISON,
            requires: Requirement::None,
            prior: |_, _, usual| {
                Prior::near_authored(Transform::Linear { unit: 0.2 * usual.effort }, 1.0, 20.0)
            },
            advice: VARIED_POSES,
        }),
    },
    /// Friction between an effort sensor and its link. A property of the recording.
    TorqueSensorFriction => Row {
        name: "torque_sensor_friction",
        subject: Subject::Joint,
        components: &[("", EFFORT)],
        get: |robot, at| Some(robot.joints[at.target].sensor_friction),
        set: |robot, at, value| robot.joints[at.target].sensor_friction = value,
        properties: &[OfRecording],
        fitting: Some(Fitting {
            // In a motor's effort it is the joint's own friction.
            shown_by: &[Domain::Motion, Domain::LinkTorque],
            requires: Requirement::None,
            prior: |_, _, usual| Prior::passive(0.05 * usual.effort, 0.05 * usual.effort, 1.0),
            advice: SLOW_MOTION,
        }),
    },
}
