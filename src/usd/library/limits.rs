//! How large and how deep a stage may be. `docs/assets.md` states the same figures.

use crate::diagnostic::Diagnostic;

/// One file, or one layer of an archive once unpacked.
pub const MAX_FILE_BYTES: u64 = 512 << 20;
/// All the files of one stage.
pub const MAX_STAGE_BYTES: u64 = 4 << 30;
/// One text layer, not counting its meshes.
pub const MAX_TEXT_BYTES: usize = 32 << 20;
pub const MAX_LAYERS: usize = 4096;
pub const MAX_PRIMS: usize = 100_000;
/// Brackets within brackets, and prims within prims.
pub const MAX_NESTING: usize = 256;

/// `limit` completes "more than …".
pub fn beyond_limit(limit: &str) -> Diagnostic {
    Diagnostic::error(
        "usd-too-large",
        format!("this has more than {limit}, which is the limit"),
    )
    .remedy("name the robot's own asset instead of a whole scene, and keep meshes in several binary layers")
}
