//! The terms that a model can have, beside the values that were selected.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::ParameterType;

/// The share of the cross-validated error that a term must remove to be worth its values.
pub const WORTHWHILE: f64 = 0.03;
/// The same for a term that overrules what the user knows, as a gain, a motor's rating or the robot's
/// set-up, or that asks something of the user's programs, as a lag does.
pub const DECISIVE: f64 = 0.25;

/// Values that enter a model together, or not at all.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    /// Friction, viscous friction and armature.
    JointTerms,
    /// The links' masses and centres of mass.
    LinkMassAndCom,
    /// The links' tensors.
    LinkInertia,
    /// Stiffness and drive damping.
    Gains,
    EffortLimits,
    Delay,
    /// A first-order lag of a servo's commands.
    Lag,
    /// The stall effort and the back-EMF of duty motors.
    Motor,
    JointSpring,
    /// How firmly friction holds a loaded joint.
    Sticking,
    EncoderOffset,
    /// Play between motors and encoders.
    Backlash,
    MountingTilt,
    Payload,
    /// Offsets and friction in effort sensors.
    TorqueSensor,
}

impl Term {
    pub const ALL: [Self; 15] = [
        Self::JointTerms,
        Self::LinkMassAndCom,
        Self::LinkInertia,
        Self::Gains,
        Self::EffortLimits,
        Self::Delay,
        Self::Lag,
        Self::Motor,
        Self::JointSpring,
        Self::Sticking,
        Self::EncoderOffset,
        Self::Backlash,
        Self::MountingTilt,
        Self::Payload,
        Self::TorqueSensor,
    ];

    pub fn kinds(self) -> &'static [ParameterType] {
        use ParameterType as Kind;
        match self {
            Self::JointTerms => &[
                Kind::JointFriction,
                Kind::JointViscousFriction,
                Kind::JointArmature,
            ],
            Self::LinkMassAndCom => &[Kind::LinkMass, Kind::LinkCom],
            Self::LinkInertia => &[Kind::LinkInertia],
            Self::Gains => &[Kind::JointStiffness, Kind::JointDamping],
            Self::EffortLimits => &[Kind::ActuatorMaxEffort],
            Self::Delay => &[Kind::ActuatorCommandDelaySeconds],
            Self::Lag => &[Kind::ActuatorCommandLagSeconds],
            Self::Motor => &[Kind::ActuatorDutyMotor],
            Self::JointSpring => &[Kind::JointSpring],
            Self::Sticking => &[Kind::JointFrictionCreep],
            Self::EncoderOffset => &[Kind::EncoderOffset],
            Self::Backlash => &[Kind::JointBacklash],
            Self::MountingTilt => &[Kind::MountingTilt],
            Self::Payload => &[Kind::Payload],
            Self::TorqueSensor => &[Kind::TorqueSensorOffset, Kind::TorqueSensorFriction],
        }
    }

    /// `None` for a type that is fitted only where it is selected.
    pub fn of(kind: ParameterType) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|term| term.kinds().contains(&kind))
    }

    /// As it stands in a sentence.
    pub fn words(self) -> &'static str {
        match self {
            Self::JointTerms => "friction and armature",
            Self::LinkMassAndCom => "link masses and centres",
            Self::LinkInertia => "link inertias",
            Self::Gains => "changed gains",
            Self::EffortLimits => "lower effort limits",
            Self::Delay => "a delay of the commands",
            Self::Lag => "a lag of the commands",
            Self::Motor => "other motor constants",
            Self::JointSpring => "a joint spring",
            Self::Sticking => "the firmness of sticking",
            Self::EncoderOffset => "encoder offsets",
            Self::Backlash => "backlash",
            Self::MountingTilt => "a tilted mounting",
            Self::Payload => "a payload",
            Self::TorqueSensor => "errors of the torque sensors",
        }
    }

    /// Whether an asset holds it, as opposed to the recordings.
    pub fn is_written(self) -> bool {
        self.kinds()[0].is_written()
    }

    pub fn is_inertial(self) -> bool {
        self.kinds()[0].is_inertial()
    }

    /// The share of the error that may be left with it, for it to be kept.
    pub fn most_error_left(self) -> f64 {
        let overrules = matches!(self, Self::Gains | Self::EffortLimits | Self::Lag);
        1.0 - if overrules || !self.is_written() {
            DECISIVE
        } else {
            WORTHWHILE
        }
    }
}

/// Why a term cannot be part of the result, however well it predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// The recipe or `--select` does not name it.
    NotSelected,
    /// Only a NewtonActuator holds it, which takes `--promote`.
    NeedsPromotion,
    /// A NewtonActuator with these gains would be unstable at this time step.
    Unstable,
    /// The engine cannot hold it.
    Engine,
}

impl Obstacle {
    pub fn remedy(self, term: Term) -> String {
        match self {
            Self::NotSelected => {
                let kinds: Vec<String> = term.kinds().iter().map(ToString::to_string).collect();
                format!(
                    "fit with --recipe auto, or select {} too",
                    kinds.join(" and ")
                )
            }
            Self::NeedsPromotion => {
                format!(
                    "pass --promote, which adds a NewtonActuator to hold {}",
                    term.words()
                )
            }
            Self::Unstable => {
                "tune for a shorter --timestep, at which a NewtonActuator can hold it".to_owned()
            }
            Self::Engine => "tune for --engine newton, which can hold it".to_owned(),
        }
    }
}

/// What became of one candidate term.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelTerm {
    pub term: Term,
    /// It is part of the fitted model.
    pub included: bool,
    /// It is in the layer too. A term of the recordings never is.
    pub written: bool,
    /// The share of the cross-validated RMSE that it removed; for a term that is not included,
    /// the share that it would.
    pub gain: f64,
    /// What kept out a term that earned its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
}
