//! What is fitted: selections, and the variables that optimizers move, with their priors.

mod likeness;
mod log_cholesky;
mod promotion;
mod scales;
mod selection;
mod variable;

pub use likeness::assign_families;
pub use log_cholesky::{is_sound, made_sound};
pub use promotion::{check_promotable, promote_for_search, settle_owners, with_owners};
pub use scales::motion_scales;
pub use selection::{
    Group, Selection, UserPrior, nothing_to_fit, resolve_selections, shares_attribute,
};
pub use variable::{Variable, robot_at, robot_with};
