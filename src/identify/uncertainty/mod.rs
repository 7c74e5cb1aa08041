//! What can be trusted of fitted values.

mod common_factor;
mod confidence;
mod doubts;
mod information;
mod restraint;
pub(super) mod roughness;

pub use common_factor::mark_common_factors;
pub use confidence::{Assessment, Correlation, Estimate, Verdict, advice};
pub use doubts::{
    Doubt, chatter, cone_warning, damping_splits, friction_cone, held_gains, held_joint_doubt,
    omitted_term, stand_in_doubt, sunk_colliders,
};
pub use information::{CHAOTIC, information_at};
pub use restraint::{Reason, cautious_shares, is_tempered, needless, rival};
pub use roughness::examine_roughness;
