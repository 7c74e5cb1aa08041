//! The robot as physics sees it, in SI units and radians. No input or output happens here.

mod actuator;
mod articulation;
mod capability;
mod contact;
mod engine;
mod gains;
mod inertia;
mod joint;
pub mod network;
mod parameter;
mod pattern;
mod recording;

pub use actuator::{Actuator, Clamp, Feedforward, Owner};
pub use articulation::{Articulation, Link, Mimic, Tendon};
pub use capability::{Domain, Support};
pub use contact::{BaseState, Collider, Cone, Contact, Grip, Mover, Shape};
pub use engine::{ActuatorRuntime, Engine, PhysxSolver, Stepping};
pub use gains::DeclaredGains;
pub use inertia::Inertia;
pub use joint::{Bounds, Impedance, Joint, JointKind, LimitSpring, Softness};
pub use parameter::{Parameter, ParameterType, TENSOR_ENTRIES};
pub use pattern::glob_matches;
pub use recording::{BodyChannels, Channels, Recording, TorqueSemantics};
