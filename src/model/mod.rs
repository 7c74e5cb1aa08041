//! The robot as physics sees it, in SI units and radians. No input or output happens here.

mod actuator;
mod articulation;
mod bounds;
mod command;
mod contact;
mod control_law;
mod engine;
mod gains;
mod inertia;
mod joint;
mod lag;
mod loops;
mod motor;
mod mover;
pub mod network;
mod parameter;
mod pattern;
mod recording;
mod setup;

pub use actuator::{Actuator, Clamp, Envelope, Feedforward, Owner};
pub use articulation::{Articulation, Link, Mimic, Tendon};
pub use bounds::Bounds;
pub use contact::{BaseState, Collider, Cone, Contact, Grip, Shape};
pub use control_law::{ControlLaw, Integral, Pd};
pub use engine::{ActuatorRuntime, Engine, PhysxSolver, Stepping};
pub use gains::DeclaredGains;
pub use inertia::Inertia;
pub use joint::{Impedance, Joint, JointKind, LimitSpring, Softness};
pub use lag::{Lag, LagKind};
pub use loops::{Closure, Loop, Tie};
pub use motor::{Battery, DcSource, DutyLimits, DutyMotor, Supply};
pub use mover::Mover;
pub use parameter::{
    Component, Domain, MotionScales, Parameter, ParameterType, Property, SearchRange, Subject,
    Support, TENSOR_ENTRIES, Tolerance, Transform,
};
pub use pattern::glob_matches;
pub use recording::{BodyChannels, Channels, Recording, TorqueSemantics};
pub use setup::Setup;
