//! Takes an output folder for a batch.

use std::fs;
use std::path::Path;

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::run::Folder;

/// Marks a folder as a batch's, which a later batch may then use again.
pub(super) const MARKER: &str = "usdtune-batch.txt";

pub(super) fn claim(out: &Path, force: bool) -> Result<()> {
    let unusable = |cause| Error::io("use the output folder", out, &cause);
    // In this order, since another shard may be claiming the folder just now.
    if Folder::is_used(out)? && !out.join(MARKER).exists() && !force {
        return Diagnostic::error(
            Code::OutputExists,
            "the output folder is neither empty nor a batch's",
        )
        .file(out)
        .remedy("name a new folder, or pass --force")
        .fail();
    }
    fs::create_dir_all(out).map_err(unusable)?;
    fs::write(out.join(MARKER), "usdtune batch, version 1\n").map_err(unusable)
}
