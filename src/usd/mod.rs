//! A stage becomes an articulation, and changed values become layer text. No other module knows
//! attribute names, stage units or degrees.

pub mod agreement;
mod asset;
mod attributes;
mod conventions;
mod edits;
mod library;
mod loosening;
mod options;
mod origin;
pub mod placement;
mod read;
mod scene;
mod solid;
mod stage;
#[cfg(test)]
mod tests;
pub mod text;
mod transform;
mod units;

pub use asset::{Asset, NOT_VALIDATED, load, load_with, survey};
pub use attributes::passive_terms;
pub use conventions::Conventions;
pub use edits::{Edits, dictionary_lines, stand_in_text};
pub use library::{Overrides, absolute};
pub use loosening::check_limits;
pub use options::StageOptions;
pub use origin::origin;
pub use read::{BASE_HELD, nothing_found, stiffness_attribute};
pub use scene::Scene;
pub use stage::{Layer, LayerFormat, SourceFile, Stage, Variant, is_within};

/// The key of `customLayerData` under which a layer records its tuning.
pub const PROVENANCE_KEY: &str = "usdtune";
