//! The version that a stored document states.

use super::Document;
use crate::diagnostic::Result;

/// Checked first, because a later version's fields would otherwise be called mistakes.
pub fn check_version(document: &Document, known: u32) -> Result<()> {
    match document
        .value
        .get("schema_version")
        .and_then(|version| version.as_u64())
    {
        Some(version) if version != u64::from(known) => document
            .fault_at(
                &["schema_version"],
                &format!("version {version} is not one that this usdtune reads"),
            )
            .remedy(format!("upgrade usdtune; this one reads version {known}"))
            .fail(),
        _ => Ok(()),
    }
}
