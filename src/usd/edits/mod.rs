//! The overrides that turn an asset's robot into a tuned one.

mod effort;
mod explicit;
mod implicit;
mod joints;
mod layer;
mod links;
mod materials;
mod prim;
mod provenance;
mod scene;
mod writer;

pub use self::layer::{prims_text, stand_in_text};
use self::prim::PrimEdit;
pub use self::prim::PrimEdits;
pub use self::provenance::dictionary_lines;
use self::writer::Writer;
use super::asset::{Asset, condensed};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Articulation, Engine};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits {
    /// Ordered by path.
    pub prims: Vec<PrimEdit>,
    /// What an engine cannot hold, and what else had to change for the values to count.
    pub findings: Vec<Diagnostic>,
}

impl Edits {
    /// Applies each schema to its prim.
    pub fn of_schemas<'a>(schemas: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut edits = PrimEdits::default();
        for (prim, schema) in schemas {
            let applied = &mut edits.prim(prim).schemas;
            if !applied.iter().any(|known| known == schema) {
                applied.push(schema.to_owned());
            }
        }
        Self {
            prims: edits.0.into_values().collect(),
            findings: Vec::new(),
        }
    }

    /// `tuned` is the asset's robot with other values. The engines in `also` get them too.
    pub fn between(asset: &Asset, tuned: &Articulation, also: &[Engine]) -> Result<Self> {
        let untuned = &asset.robot;
        let engine = untuned.stepping.engine;
        let mut writer = Writer {
            stage: &asset.stage,
            units: asset.stage.units(),
            engine,
            stepping: untuned.stepping,
            also: also
                .iter()
                .copied()
                .filter(|&other| other != engine)
                .collect(),
            edits: PrimEdits::default(),
            findings: Vec::new(),
        };
        for (index, (before, after)) in untuned.links.iter().zip(&tuned.links).enumerate() {
            writer.link(before, after, untuned.link_can_move(index))?;
        }
        writer.joints(untuned, tuned)?;
        writer.actuators(untuned, tuned)?;
        writer.materials(untuned, tuned)?;
        writer.integrator(untuned)?;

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
