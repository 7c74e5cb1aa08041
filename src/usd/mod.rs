//! A stage becomes an articulation, and changed values become layer text. No other module knows
//! attribute names, stage units or degrees.

mod asset;
mod attributes;
mod edits;
mod library;
mod onnx;
mod read;
mod solid;
mod stage;
pub mod text;
mod transform;
mod units;

pub use asset::{Asset, StageOptions, load, load_with};
pub use edits::{AttributeEdit, Edits, PrimEdit, RelationshipEdit, dictionary_lines};
pub use library::{Overrides, absolute, sha256};
pub use stage::{Layer, LayerFormat, Site, SourceFile, Stage, Variant};
