//! Reads a run spec: one of ours, or one of Isaac Sim's.

use std::path::Path;

use serde_json::{Value, json};

use super::{RunSpec, SPEC_VERSION, isaac};
use crate::diagnostic::{Code, Result};
use crate::document::{Document, check_version};
use crate::identify::Selection;
use crate::paths;

impl RunSpec {
    /// Reads a spec, and makes its paths start from the current folder.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_for(path, None)
    }

    /// The same, for a `stage` that replaces the spec's own.
    pub fn read_for(path: &Path, stage: Option<&Path>) -> Result<Self> {
        Self::from_document(Document::read(path, Code::RunSpec)?, path, stage)
    }

    /// The same, for a document that is at `path`, or is taken to be.
    pub fn from_document(
        mut document: Document,
        path: &Path,
        stage: Option<&Path>,
    ) -> Result<Self> {
        if isaac::is_isaacs(&document) {
            return isaac::convert(&document, path, stage);
        }
        check_version(&document, SPEC_VERSION)?;
        expand_shorthand(&mut document.value);
        let mut spec: Self = document.interpret()?;
        spec.check().map_err(|error| error.in_file(path))?;
        let folder = paths::folder_of(path);
        spec.change_paths(|path| paths::shown(&folder.join(path)));
        spec.stage = stage.map_or(spec.stage, Path::to_owned);
        Ok(spec)
    }
}

/// Lets sources and selections be written as they are on the command line.
fn expand_shorthand(spec: &mut Value) {
    for key in ["telemetry", "holdout", "select", "tie_in_recipe"] {
        let items = match spec.get_mut(key) {
            Some(Value::Array(items)) => items,
            Some(item) => std::slice::from_mut(item),
            None => continue,
        };
        for item in items {
            let Some(text) = item.as_str() else { continue };
            *item = match (key, text.parse::<Selection>()) {
                ("select" | "tie_in_recipe", Ok(selection)) => json!(selection),
                ("select" | "tie_in_recipe", Err(_)) => json!({"param_type": text}),
                _ => json!({"path": text}),
            };
        }
    }
}
