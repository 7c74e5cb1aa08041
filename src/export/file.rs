//! What the exported files have in common.

use serde_json::{Value, json};

const VERSION: u32 = 1;

pub(super) fn file(key: &str, entries: Value, left_out: &[&String]) -> String {
    let file = json!({"schema_version": VERSION, key: entries, "not_exported": left_out});
    format!("{file:#}\n")
}
