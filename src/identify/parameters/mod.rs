//! What is fitted: selections, and the variables that optimizers move, with their priors.

mod log_cholesky;
mod promotion;
mod scales;
mod selection;
mod variable;

pub use log_cholesky::{is_sound, made_sound};
pub use promotion::{promote_for_search, settle_owners};
pub use scales::motion_scales;
pub use selection::{Group, Selection, resolve_selections};
pub use variable::{Variable, robot_at, robot_with};
