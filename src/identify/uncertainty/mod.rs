//! What can be trusted of fitted values.

mod advice;
mod assessment;
mod backlash;
mod case;
mod caveat;
mod contact_caveats;
mod covariance;
mod estimate;
mod information;
mod intervals;
mod recording_caveats;
mod verdict;

pub use advice::advice;
pub use assessment::{Assessed, Assessment};
pub use case::FAR_ABOVE_NOISE;
pub use caveat::Rival;
pub use contact_caveats::round_cone_rival;
pub use covariance::{JointEquations, is_nuisance};
pub use estimate::{Correlation, Estimate};
pub use information::{CHAOTIC, information_at};
pub use intervals::Intervals;
pub use verdict::{Evidence, Verdict};
