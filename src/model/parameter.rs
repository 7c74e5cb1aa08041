//! The physical values that can be fitted.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Actuator, Articulation, Bounds, Clamp, JointKind, Owner};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
    strum::EnumMessage,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum ParameterType {
    /// Coulomb friction.
    JointFriction,
    /// Breakaway friction.
    JointStaticFriction,
    /// Passive damping.
    JointViscousFriction,
    JointArmature,
    JointStiffness,
    /// The drive's damping.
    JointDamping,
    JointIntegralGain,
    ActuatorCommandDelaySeconds,
    ActuatorMaxEffort,
    /// A motor's stall effort, free speed and largest effort.
    ActuatorDcMotor,
    JointLimits,
    LinkMass,
    LinkCom,
    LinkInertia,
    /// Coulomb's coefficient of a collider.
    MaterialFriction,
    /// A property of the recording: fitted and reported, never written.
    EncoderOffset,
}

/// Row and column of each component of `link_inertia`.
pub const TENSOR_ENTRIES: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];

impl ParameterType {
    /// The names of its values; one empty name if it is a single value.
    pub fn components(self) -> &'static [&'static str] {
        match self {
            Self::ActuatorDcMotor => &["stall_effort", "free_speed", "max_effort"],
            Self::JointLimits => &["lower", "upper"],
            Self::LinkCom => &["x", "y", "z"],
            Self::LinkInertia => &["xx", "yy", "zz", "xy", "xz", "yz"],
            _ => &[""],
        }
    }

    /// Whether it belongs to a joint, and not to a link or a collider.
    pub fn is_of_joint(self) -> bool {
        !self.is_inertial() && self != Self::MaterialFriction
    }

    /// How many joints, links or colliders of the robot could have it.
    pub fn targets(self, robot: &Articulation) -> usize {
        match self {
            Self::MaterialFriction => robot.contact.colliders.len(),
            _ if self.is_inertial() => robot.links.len(),
            _ => robot.joints.len(),
        }
    }

    /// Whether it belongs to a link.
    pub fn is_inertial(self) -> bool {
        matches!(self, Self::LinkMass | Self::LinkCom | Self::LinkInertia)
    }

    /// Whether `--gains` sets it.
    pub fn is_gain(self) -> bool {
        matches!(self, Self::JointStiffness | Self::JointDamping)
    }

    /// Whether it is a bound, which has no effect until the motion reaches it.
    pub fn is_threshold(self) -> bool {
        matches!(
            self,
            Self::ActuatorMaxEffort | Self::ActuatorDcMotor | Self::JointLimits
        )
    }
}

impl fmt::Display for ParameterType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().ok_or(fmt::Error)?;
        f.write_str(value.get_name())
    }
}

/// One value of one robot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parameter {
    /// Index into the robot's joints, links or colliders, as the kind has it.
    pub target: usize,
    pub kind: ParameterType,
    /// Index into [`ParameterType::components`].
    pub component: usize,
}

impl Parameter {
    /// The first or only value of a kind.
    pub fn new(target: usize, kind: ParameterType) -> Self {
        Self {
            target,
            kind,
            component: 0,
        }
    }

    /// The name and prim path of its joint, link or collider.
    pub fn owner(self, robot: &Articulation) -> (&str, &str) {
        if self.kind.is_inertial() {
            let link = &robot.links[self.target];
            (&link.name, &link.path)
        } else if self.kind == ParameterType::MaterialFriction {
            let collider = &robot.contact.colliders[self.target];
            (&collider.name, &collider.path)
        } else {
            let joint = &robot.joints[self.target];
            (&joint.name, &joint.path)
        }
    }

    /// As in `joint_friction:elbow` or `link_com.x:forearm`.
    pub fn label(self, robot: &Articulation) -> String {
        let (kind, name) = (self.kind, self.owner(robot).0);
        match kind.components()[self.component] {
            "" => format!("{kind}:{name}"),
            component => format!("{kind}.{component}:{name}"),
        }
    }

    pub fn unit(self, robot: &Articulation) -> &'static str {
        use ParameterType::*;
        let joint = robot.joints.get(self.target);
        let kind = joint.map_or(JointKind::Revolute, |joint| joint.kind);
        match self.kind {
            ActuatorDcMotor if self.component == 1 => kind.pick("rad/s", "m/s"),
            JointFriction | JointStaticFriction | ActuatorMaxEffort | ActuatorDcMotor => {
                kind.pick("N·m", "N")
            }
            JointViscousFriction | JointDamping => kind.pick("N·m·s/rad", "N·s/m"),
            JointArmature => kind.pick("kg·m²", "kg"),
            JointStiffness => kind.pick("N·m/rad", "N/m"),
            JointIntegralGain => kind.pick("N·m/(rad·s)", "N/(m·s)"),
            ActuatorCommandDelaySeconds => "s",
            JointLimits | EncoderOffset => kind.pick("rad", "m"),
            MaterialFriction => "",
            LinkMass => "kg",
            LinkCom => "m",
            LinkInertia => "kg·m²",
        }
    }

    /// The value in SI units, or `None` where the robot has no place for it. A bound that the
    /// robot lacks is infinite.
    pub fn get(self, robot: &Articulation) -> Option<f64> {
        use ParameterType::*;
        let inertia = || &robot.links[self.target].inertia;
        let joint = || &robot.joints[self.target];
        let actuator = || joint().actuator.as_ref();
        let servo = || actuator().filter(|a| a.owner != Owner::MjcMotor && a.network.is_none());
        Some(match self.kind {
            JointFriction => joint().friction,
            JointStaticFriction => joint().static_friction,
            JointViscousFriction => joint().viscous_friction,
            JointArmature => joint().armature,
            JointStiffness => servo()?.stiffness,
            JointDamping => servo()?.damping,
            JointIntegralGain => servo()?.integral_gain,
            ActuatorCommandDelaySeconds => {
                let steps = f64::from(actuator()?.delay_steps) + actuator()?.delay_fraction;
                steps * robot.stepping.timestep
            }
            ActuatorMaxEffort => (actuator()?.effort_range.high).max(-actuator()?.effort_range.low),
            ActuatorDcMotor => (actuator()?.clamps.iter())
                .find_map(|clamp| match *clamp {
                    Clamp::DcMotor {
                        stall_effort,
                        free_speed,
                        max_effort,
                    } => Some([stall_effort, free_speed, max_effort][self.component]),
                    _ => None,
                })
                .unwrap_or(f64::INFINITY),
            JointLimits => [joint().limits.low, joint().limits.high][self.component],
            LinkMass => inertia().mass,
            LinkCom => inertia().com[self.component],
            LinkInertia => inertia().tensor[TENSOR_ENTRIES[self.component]],
            MaterialFriction => robot.contact.colliders[self.target].grip.friction,
            EncoderOffset => joint().encoder_offset,
        })
    }

    /// Changes the value, where [`Self::get`] finds one. A link's tensor is scaled with its mass.
    pub fn set(self, robot: &mut Articulation, value: f64) {
        use ParameterType::*;
        if self.kind == MaterialFriction {
            return robot.set_friction(self.target, value);
        }
        if self.kind.is_inertial() {
            let inertia = &mut robot.links[self.target].inertia;
            match self.kind {
                LinkMass => {
                    inertia.tensor *= value / inertia.mass;
                    inertia.mass = value;
                }
                LinkCom => inertia.com[self.component] = value,
                _ => {
                    let (row, column) = TENSOR_ENTRIES[self.component];
                    (inertia.tensor[(row, column)], inertia.tensor[(column, row)]) = (value, value);
                }
            }
            return;
        }
        let joint = &mut robot.joints[self.target];
        match self.kind {
            JointFriction => {
                // Breakaway keeps its authored ratio to sliding friction, and is never below it.
                joint.static_friction = if joint.friction > 0.0 {
                    value * (joint.static_friction / joint.friction).max(1.0)
                } else {
                    value.max(joint.static_friction)
                };
                joint.friction = value;
            }
            JointStaticFriction => joint.static_friction = value,
            JointViscousFriction => joint.viscous_friction = value,
            JointArmature => joint.armature = value,
            JointLimits if self.component == 0 => joint.limits.low = value,
            JointLimits => joint.limits.high = value,
            EncoderOffset => joint.encoder_offset = value,
            _ => {
                if let Some(actuator) = &mut joint.actuator {
                    self.set_on_actuator(actuator, value, robot.stepping.timestep);
                }
            }
        }
    }

    fn set_on_actuator(self, actuator: &mut Actuator, value: f64, timestep: f64) {
        match self.kind {
            ParameterType::JointStiffness => actuator.stiffness = value,
            ParameterType::JointDamping => actuator.damping = value,
            ParameterType::JointIntegralGain => actuator.integral_gain = value,
            ParameterType::ActuatorCommandDelaySeconds => {
                let steps = (value / timestep * 1e9).round() / 1e9;
                (actuator.delay_steps, actuator.delay_fraction) = (steps as u32, steps.fract());
            }
            ParameterType::ActuatorMaxEffort => {
                actuator.effort_range = Bounds::symmetric(value);
                if !actuator.clamps.contains(&Clamp::Range) {
                    actuator.clamps.push(Clamp::Range);
                }
            }
            _ => {
                if !(actuator.clamps.iter()).any(|clamp| matches!(clamp, Clamp::DcMotor { .. })) {
                    actuator.clamps.push(Clamp::DcMotor {
                        stall_effort: f64::INFINITY,
                        free_speed: f64::INFINITY,
                        max_effort: f64::INFINITY,
                    });
                }
                for clamp in &mut actuator.clamps {
                    if let Clamp::DcMotor {
                        stall_effort,
                        free_speed,
                        max_effort,
                    } = clamp
                    {
                        *[stall_effort, free_speed, max_effort][self.component] = value;
                    }
                }
            }
        }
    }
}
