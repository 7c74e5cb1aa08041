//! The library's enums as values of options, with their names and their doc comments as help.

use clap::ValueEnum;
use clap::builder::PossibleValue;
use strum::{EnumMessage, VariantArray};

use crate::excite::Pattern;
use crate::identify::Optimizer;
use crate::lint::Level;
use crate::model::{ActuatorRuntime, Engine, Feedforward, TorqueSemantics};
use crate::run::Playback;

/// Takes the enum, and then the other spellings of its variants.
macro_rules! value_enum {
    ($type:ty $(, $variant:ident: $aliases:expr)*) => {
        impl ValueEnum for $type {
            fn value_variants<'a>() -> &'a [Self] {
                Self::VARIANTS
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                let aliases: &[&str] = match self {
                    $(Self::$variant => &$aliases,)*
                    _ => &[],
                };
                Some(possible_value(self.into(), self.get_documentation()).aliases(aliases))
            }
        }
    };
}

fn possible_value(name: &'static str, help: Option<&'static str>) -> PossibleValue {
    match help {
        Some(help) => PossibleValue::new(name).help(help.trim_end_matches('.')),
        None => PossibleValue::new(name),
    }
}

value_enum!(ActuatorRuntime);
value_enum!(Engine);
value_enum!(Feedforward);
value_enum!(Level);
value_enum!(TorqueSemantics);
value_enum!(Playback, JointTrajectory: ["joint-trajectory"]);
value_enum!(Pattern, GravityHold: ["gravity-hold", "hold"]);
value_enum!(
    Optimizer,
    LevenbergMarquardt: ["lm", "levenberg-marquardt"],
    CmaEs: ["cma", "cmaes", "cma-es"],
    Bayesian: ["bo"],
    GradientDescent: ["adam", "gradient-descent"]
);
