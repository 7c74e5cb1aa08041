//! The overrides of each prim, as data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::usd::stage::{Prim, Stage};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrimEdit {
    pub path: String,
    /// The type of a prim that is new. Any other is an `over`.
    pub define: Option<String>,
    /// Sets `active = false`.
    pub deactivate: bool,
    /// Sets `instanceable = false`, so that overrides below it count.
    pub deinstance: bool,
    /// Variant selections, by set. Only whole layers have them, never [`Edits::prims`].
    pub variants: BTreeMap<String, String>,
    /// API schemas to prepend, in order.
    pub schemas: Vec<String>,
    /// API schemas to delete.
    pub removed_schemas: Vec<String>,
    /// Ordered by name.
    pub attributes: Vec<AttributeEdit>,
    pub relationships: Vec<RelationshipEdit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttributeEdit {
    pub name: String,
    /// As in `float` or `double[]`.
    pub type_name: String,
    pub uniform: bool,
    /// usda text on one line; the text `None` blocks weaker values.
    pub value: String,
}

impl AttributeEdit {
    /// What goes before the name.
    pub fn declaration(&self) -> String {
        format!(
            "{}{}",
            if self.uniform { "uniform " } else { "" },
            self.type_name
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RelationshipEdit {
    pub name: String,
    /// A path on the stage.
    pub target: String,
}

/// Edits being collected, by path.
#[derive(Clone, Debug, Default)]
pub struct PrimEdits(pub(super) BTreeMap<String, PrimEdit>);

impl PrimEdits {
    pub fn prim(&mut self, path: &str) -> &mut PrimEdit {
        self.0.entry(path.to_owned()).or_insert_with(|| PrimEdit {
            path: path.to_owned(),
            ..PrimEdit::default()
        })
    }

    /// Opens every instance that has an edit below it, and returns those instances.
    pub(super) fn open_instances<'a>(&mut self, stage: &'a Stage) -> Vec<&'a Prim> {
        let mut instances: Vec<&Prim> = self
            .0
            .keys()
            .flat_map(|path| stage.instances_above(path))
            .collect();
        instances.sort_by_key(|prim| &prim.path);
        instances.dedup_by_key(|prim| prim.path.as_str());
        for instance in &instances {
            self.prim(&instance.path).deinstance = true;
        }
        instances
    }
}

/// The shortest text that reads back as the same number of that type.
pub(super) fn number_text(value: f64, type_name: &str) -> String {
    let is_double = type_name.starts_with("double") || type_name.ends_with('d');
    match (
        value == 0.0 || (1e-6..1e15).contains(&value.abs()),
        is_double,
    ) {
        // Adding zero turns -0 into 0.
        (true, true) => format!("{}", value + 0.0),
        (true, false) => format!("{}", value as f32 + 0.0),
        (false, true) => format!("{value:e}"),
        (false, false) => format!("{:e}", value as f32),
    }
}
