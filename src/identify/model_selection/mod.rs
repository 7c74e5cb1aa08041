//! Chooses the terms of the model, by how well each predicts data that it was not fitted on.

mod candidates;
mod choice;
mod cross_validation;
mod effort_limits;
mod explanation;
mod lag;
mod restore;
mod screening;
mod shrinkage;
mod stepwise;
mod term;

pub use candidates::{Role, unselected_variables};
pub use choice::{Choice, choose_model};
pub use cross_validation::CrossValidation;
pub use effort_limits::with_lower_limits;
pub use explanation::{Explanation, ModelSpace, Values, given};
pub use lag::lag_for_delay;
pub use restore::{Restored, restore_needless};
pub use screening::Screening;
pub use shrinkage::{harmless_shares, scaled_back};
pub use term::{DECISIVE, ModelTerm, Obstacle, Term, WORTHWHILE};
