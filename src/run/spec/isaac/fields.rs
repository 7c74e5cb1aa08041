//! Typed access to the fields of Isaac's document.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result};
use crate::document::Document;
use crate::paths;

/// A document that remembers which of its fields have been read.
pub(super) struct Fields<'a> {
    pub document: &'a Document,
    pub folder: PathBuf,
    pub read: RefCell<BTreeSet<String>>,
}

impl Fields<'_> {
    /// The field at a dotted path, unless it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.read.borrow_mut().insert(path.to_owned());
        let value = path
            .split('.')
            .fold(&self.document.value, |value, key| &value[key]);
        serde::Deserialize::deserialize(value)
            .map_err(|cause| self.fault(path, &cause.to_string()).into())
    }

    pub fn fault(&self, path: &str, cause: &str) -> Diagnostic {
        self.document
            .fault_at(&path.split('.').collect::<Vec<_>>(), cause)
    }

    pub fn text(&self, path: &str) -> Result<String> {
        Ok(self.get(path)?.unwrap_or_default())
    }

    pub fn path(&self, path: &str) -> Result<Option<PathBuf>> {
        let text = self.text(path)?;
        Ok((!text.is_empty()).then(|| paths::shown(&self.folder.join(text))))
    }

    /// The paths of the values under `prefix` that nothing has read.
    pub fn unread(&self, prefix: &str, value: &Value) -> Vec<String> {
        match value {
            _ if self.read.borrow().contains(prefix) => Vec::new(),
            Value::Null => Vec::new(),
            Value::Object(fields) => (fields.iter())
                .flat_map(|(key, value)| {
                    self.unread(format!("{prefix}.{key}").trim_start_matches('.'), value)
                })
                .collect(),
            _ => vec![prefix.to_owned()],
        }
    }
}
