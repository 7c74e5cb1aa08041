//! The overrides that turn an asset's robot into a tuned one.

mod effort;
mod explicit;
mod implicit;
mod joints;
mod layer;
mod links;
mod materials;
mod provenance;
mod writer;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::layer::{prims_text, stand_in_text};
pub use self::provenance::dictionary_lines;
use self::writer::Writer;
use super::asset::{Asset, condensed};
use super::stage::{Prim, Stage};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Articulation, Engine};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits {
    /// Ordered by path.
    pub prims: Vec<PrimEdit>,
    /// What an engine cannot hold, and what else had to change for the values to count.
    pub findings: Vec<Diagnostic>,
}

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RelationshipEdit {
    pub name: String,
    /// A path on the stage.
    pub target: String,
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

/// Edits being collected, by path.
#[derive(Clone, Debug, Default)]
pub struct PrimEdits(BTreeMap<String, PrimEdit>);

impl PrimEdits {
    pub fn prim(&mut self, path: &str) -> &mut PrimEdit {
        self.0.entry(path.to_owned()).or_insert_with(|| PrimEdit {
            path: path.to_owned(),
            ..PrimEdit::default()
        })
    }

    /// Opens every instance that has an edit below it, and returns those instances.
    fn open_instances<'a>(&mut self, stage: &'a Stage) -> Vec<&'a Prim> {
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

impl Edits {
    /// `tuned` is the asset's robot with other values. The engines in `also` get them too.
    pub fn between(asset: &Asset, tuned: &Articulation, also: &[Engine]) -> Result<Self> {
        let untuned = &asset.robot;
        let engine = untuned.stepping.engine;
        let mut writer = Writer {
            stage: &asset.stage,
            units: asset.stage.units(),
            engine,
            also: also
                .iter()
                .copied()
                .filter(|&other| other != engine)
                .collect(),
            edits: PrimEdits::default(),
            findings: Vec::new(),
        };
        for (before, after) in untuned.links.iter().zip(&tuned.links) {
            writer.link(before, after)?;
        }
        writer.joints(&untuned.joints, &tuned.joints)?;
        writer.actuators(untuned, tuned)?;
        writer.materials(untuned, tuned)?;

        for instance in writer.edits.open_instances(&asset.stage) {
            let message = "this prim stops being an instance, so that the overrides below it count";
            writer
                .findings
                .push(Diagnostic::note(Code::OverrideInInstance, message).prim(&instance.path));
        }
        Ok(Self {
            prims: writer.edits.0.into_values().collect(),
            findings: condensed(writer.findings),
        })
    }
}

/// The shortest text that reads back as the same number of that type.
fn number_text(value: f64, type_name: &str) -> String {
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
