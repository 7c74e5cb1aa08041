//! Drafts the overrides of one stage into its own layers, and checks what they compose to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::draft::Draft;
use super::history::read;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::paths::{folder_of, real, relative, shown};
use crate::usd::agreement::{Disagreement, Subject, disagreements};
use crate::usd::placement::{Destination, Override, USE_THE_OVERLAY, below_instance, place};
use crate::usd::text::is_text_layer;
use crate::usd::{Layer, LayerFormat, Stage, StageOptions};

/// Which layer takes the edits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Root,
    /// For each value, the layer with the strongest opinion, or else the one with the prim's physics.
    Defining,
    File(PathBuf),
}

/// Reads `root`, `defining` or a layer's file.
impl From<PathBuf> for Target {
    fn from(layer: PathBuf) -> Self {
        match layer.to_str() {
            Some("root") => Self::Root,
            Some("defining") => Self::Defining,
            _ => Self::File(layer),
        }
    }
}

/// Overrides on their way into a stage.
pub struct Edit<'a> {
    /// The root layer, as the user named it.
    pub root: &'a Path,
    pub options: &'a StageOptions,
    pub stage: Arc<Stage>,
    /// What the stage must become: the overrides over it, composed before any file changes.
    pub wanted: Arc<Stage>,
    pub draft: Draft,
}

impl Edit<'_> {
    fn destination(&mut self, target: &Target) -> Result<Destination> {
        let file = match target {
            Target::Root => return Ok(Destination::Layer(0)),
            Target::Defining => return Ok(Destination::Defining),
            Target::File(file) => file,
        };
        // A path from the stage's folder serves all the assets of a batch.
        let folder = folder_of(self.root);
        let find = |path: PathBuf| {
            self.stage
                .files
                .iter()
                .find(|file| real(&file.path) == path)
        };
        let Some(found) = find(real(file))
            .or_else(|| find(real(&folder.join(file))))
            .cloned()
        else {
            let names = name_list(self.stage.files.iter().map(|f| relative(&f.path, &folder)));
            return Diagnostic::error(
                Code::UnknownLayer,
                "the stage is not composed from this file",
            )
            .file(file)
            .remedy(format!("give --layer root, defining, or one of {names}"))
            .fail();
        };
        let layers = &mut Arc::make_mut(&mut self.stage).layers;
        let known = layers.iter().position(|layer| layer.file == found.path);
        // The stage lists only the layers that have specs so far.
        if known.is_none() {
            let is_text = is_text_layer(&read(&found.path)?.unwrap_or_default());
            layers.push(Layer {
                file: found.path.clone(),
                member: None,
                format: if is_text {
                    LayerFormat::Text
                } else {
                    LayerFormat::Binary
                },
                local: false,
                provenance: None,
            });
        }
        Ok(Destination::Layer(known.unwrap_or(layers.len() - 1)))
    }

    pub fn preview(&self, draft: &Draft) -> Result<Stage> {
        Stage::open(self.root, self.options, draft.overrides(&self.stage))
    }

    /// Adds `overrides` to the draft. After an error the draft is of no use.
    pub fn place(&mut self, overrides: &[Override], target: &Target) -> Result<Vec<Diagnostic>> {
        let root = &self.stage.layers[0];
        if root.member.is_some() && !root.can_be_edited() {
            self.draft.add_text_root(&self.stage)?;
            let mut stage = self.preview(&self.draft)?;
            // The hashes stay those of the files on disk.
            stage.files.clone_from(&self.stage.files);
            self.stage = Arc::new(stage);
        }
        let (destination, start) = (self.destination(target)?, self.draft.clone());
        let mut lifted = BTreeSet::new();
        loop {
            let placement = place(&self.stage, overrides, destination, &lifted)?;
            self.draft = start.clone();
            for (&layer, patch) in &placement.patches {
                self.draft.patch(&self.stage, layer, patch)?;
            }
            let preview = self.preview(&self.draft)?;
            let known = lifted.len();
            let found = disagreements(&self.wanted, &preview).into_iter();
            lifted.extend(
                found
                    .filter(|d| !matches!(d.about, Subject::Property(_)))
                    .map(|d| d.prim),
            );
            if lifted.len() == known {
                return self.compare(&preview).map(|()| placement.findings);
            }
        }
    }

    /// The root layer takes the record, unless it is binary and could otherwise stay as it is.
    pub fn record_layer(&self) -> usize {
        let layers = &self.stage.layers;
        if layers[0].format == LayerFormat::Text {
            return 0;
        }
        let takes = |layer: &Layer| {
            layer.member.is_none()
                && (layer.provenance.is_some() || self.draft.touches(&real(&layer.file)))
        };
        let is_own = |&index: &usize| real(&layers[index].file).starts_with(folder_of(self.root));
        layers.iter().position(takes).filter(is_own).unwrap_or(0)
    }

    /// Fails unless `stage` composes to the values that are wanted.
    pub fn compare(&self, stage: &Stage) -> Result<()> {
        let Some(Disagreement { prim, about }) =
            disagreements(&self.wanted, stage).into_iter().next()
        else {
            return Ok(());
        };
        let (what, sites) = match (&about, stage.prim(&prim)) {
            (Subject::Property(name), Some(found)) => (
                name.as_str(),
                found.attributes.get(name).map(|a| &a.sites[..]),
            ),
            (Subject::Property(name) | Subject::Schema(name), _) => (name.as_str(), None),
            (Subject::Prim, _) => ("the prim", None),
        };
        let layers = sites
            .unwrap_or_default()
            .iter()
            .map(|site| &stage.layers[site.layer].file);
        let written = |file: &&PathBuf| self.draft.touches(&real(file));
        let stronger = layers.clone().next().filter(|first| !written(first));
        let finding = match (stronger, stage.instances_above(&prim).last()) {
            (Some(layer), _) if layers.clone().any(|file| written(&file)) => Diagnostic::error(
                Code::Masked,
                format!("this stronger layer would mask the new {what}"),
            )
            .file(shown(layer))
            .remedy("use --layer defining, which edits the strongest opinion"),
            (_, Some(instance)) => below_instance(instance, &prim).file(self.root),
            _ => Diagnostic::error(
                Code::Masked,
                format!("{what} would not compose as it does in tuned.usda"),
            )
            .file(self.root)
            .remedy(format!("choose another --layer, or {USE_THE_OVERLAY}")),
        };
        finding.prim(prim).fail()
    }

    /// What the user should know about the layers that are written.
    pub fn remarks(&self, draft: &Draft) -> Vec<Diagnostic> {
        let folder = folder_of(self.root);
        let mut findings = Vec::new();
        for (path, change) in draft
            .of(&self.stage)
            .filter(|(_, change)| change.before.is_some())
        {
            if !change.path.starts_with(&folder) {
                let message =
                    "this layer lies outside the asset's folder, where other assets may share it";
                let finding =
                    Diagnostic::warning(Code::SharedLayer, message).file(shown(&change.path));
                findings.push(finding.remedy("use --layer root to keep the edits to this asset"));
            }
            let mut layers = self.stage.layers.iter();
            if layers.any(|layer| {
                layer.file == path && layer.format == LayerFormat::Binary && layer.member.is_none()
            }) {
                let message =
                    "a text layer takes this binary layer's name, over the unchanged original";
                let finding = Diagnostic::note(Code::BinaryLayer, message).file(shown(&path));
                findings.push(
                    finding.remedy("keep the .original.usdc file beside it under version control"),
                );
            }
        }
        findings
    }
}
