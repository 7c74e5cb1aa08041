//! Moves the edits of runs into their assets, in one transaction.

use std::collections::BTreeSet;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::draft::Draft;
use super::history::{read, remember};
use super::paths::{folder_of, real, relative, sha256, shown};
use super::pins::{Pins, hash_without_record, rebased, stage_hashes};
use super::state::{Standing, Tuning};
use super::transaction::{Change, Lock, recover};
use crate::diagnostic::{Diagnostic, Error, Result, name_list};
use crate::usd::agreement::{Disagreement, Subject, disagreements};
use crate::usd::placement::{Destination, USE_THE_OVERLAY, below_instance, place};
use crate::usd::text::{Patch, is_text_layer, overrides};
use crate::usd::{self, Asset, Layer, LayerFormat, PROVENANCE_KEY};

/// Which layer takes the edits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Root,
    /// For each value, the layer with the strongest opinion, or else the one with the prim's physics.
    Defining,
    File(PathBuf),
}

#[derive(Debug, Default)]
pub struct Applied {
    /// The layers that were written, or would be.
    pub changes: Vec<Change>,
    /// The runs that their assets had taken already.
    pub already: usize,
    pub findings: Vec<Diagnostic>,
}

/// A run on its way into its asset.
struct Job<'a> {
    /// Among the runs given.
    index: usize,
    tuning: &'a Tuning,
    asset: Asset,
    /// The run's tuned layer, composed before any file changes: what the asset must become.
    tuned: Asset,
    draft: Draft,
}

/// `replay` judges the asset of the run with that index, as reopened from disk. If it or anything
/// else fails, no file has changed. A dry run checks all but that, and writes nothing.
pub fn apply(
    tunings: &[Tuning],
    target: &Target,
    dry_run: bool,
    replay: impl Fn(usize, &Asset) -> Result<()>,
) -> Result<Applied> {
    let mut applied = Applied::default();
    let stages: Vec<&Path> = tunings
        .iter()
        .map(|tuning| tuning.stage.as_path())
        .collect();
    let lock = match stages.iter().find(|stage| !stage.exists()) {
        Some(missing) => return Err(Error::io("read the stage", missing, &NotFound.into())),
        None if dry_run || stages.is_empty() => None,
        None => Some(Lock::acquire(&stages)?),
    };
    for stage in stages.iter().filter(|_| dry_run) {
        applied.findings.extend(recover(stage)?);
    }
    applied
        .findings
        .extend(lock.iter().flat_map(|lock| lock.recovered.clone()));
    let (jobs, draft) = plan(tunings, target, &mut applied)?;
    let mut history = Vec::new();
    for job in &jobs {
        let own: Vec<Change> = draft
            .of(&job.asset)
            .map(|(_, change)| change.clone())
            .collect();
        history.extend(remember(&job.tuning.stage, &own)?);
    }
    applied.changes = draft.changes();
    let Some(lock) = lock.filter(|_| !jobs.is_empty()) else {
        return Ok(applied);
    };
    lock.commit(&[applied.changes.clone(), history].concat(), || {
        for job in &jobs {
            let reopened = usd::load(&job.tuning.stage, &job.tuning.options)?;
            job.compare(&reopened)?;
            replay(job.index, &reopened)?;
        }
        Ok(())
    })?;
    Ok(applied)
}

fn plan<'a>(
    tunings: &'a [Tuning],
    target: &Target,
    applied: &mut Applied,
) -> Result<(Vec<Job<'a>>, Draft)> {
    let mut jobs: Vec<Job> = Vec::new();
    let mut all = Draft::default();
    for (index, tuning) in tunings.iter().enumerate() {
        let asset = match tuning.standing()? {
            Standing::Pending(asset) => asset,
            Standing::Drifted(reasons) => return Err(stale(reasons, tuning)),
            Standing::Applied(_) => {
                applied.already += 1;
                continue;
            }
        };
        let reasons = tuning.stale_inputs()?;
        if !reasons.is_empty() {
            return Err(stale(reasons, tuning));
        }
        // One root layer holds the record of one run.
        let same_root = |job: &&Job| real(&job.tuning.stage) == real(&tuning.stage);
        match jobs.iter().find(same_root) {
            Some(twin) if twin.tuning.pins.run == tuning.pins.run => continue,
            Some(other) => return conflict(&tuning.stage, Some(other), tuning).fail(),
            None => {}
        }
        let mut job = Job {
            index,
            tuning,
            asset,
            tuned: usd::load(&tuning.tuned_layer(), &tuning.options)?,
            draft: Draft::default(),
        };
        applied.findings.extend(job.draft_edits(target)?);
        all.merge(&job.draft).map_err(|path| {
            conflict(
                &path,
                jobs.iter().find(|job| job.draft.touches(&path)),
                tuning,
            )
        })?;
        jobs.push(job);
    }

    // A record pins the final bytes of other layers, so a stage that is part of another goes first.
    jobs.sort_by_key(|job| job.asset.files.len());
    for job in &jobs {
        job.draft_record(&mut all)?;
    }
    for job in &jobs {
        job.compare(&job.preview(&all)?).map_err(|error| {
            let mut foreign = all.of(&job.asset).map(|(_, change)| &change.path);
            let writer = |path: &PathBuf| {
                let other = jobs.iter().find(|other| other.draft.touches(path))?;
                (!job.draft.touches(path)).then(|| conflict(path, Some(other), job.tuning))
            };
            foreign.find_map(writer).map_or(error, Error::from)
        })?;
        applied.findings.extend(job.remarks(&all));
    }
    Ok((jobs, all))
}

fn stale(reasons: Vec<Diagnostic>, tuning: &Tuning) -> Error {
    let mut reasons = reasons.into_iter();
    let mut first = reasons.next().expect("drift has a reason");
    let others: Vec<String> = reasons
        .flat_map(|r| r.file)
        .map(|f| f.display().to_string())
        .collect();
    first.message = format!(
        "{} is stale: {}",
        shown(&tuning.folder).display(),
        first.message
    );
    if !others.is_empty() {
        first.message += &format!("; also stale: {}", name_list(others));
    }
    first.into()
}

fn conflict(layer: &Path, earlier: Option<&Job>, later: &Tuning) -> Diagnostic {
    let runs = earlier.map(|job| job.tuning).into_iter().chain([later]);
    let runs: Vec<String> = runs
        .map(|run| shown(&run.folder).display().to_string())
        .collect();
    let message = format!(
        "{} need different contents in one shared layer",
        runs.join(" and ")
    );
    Diagnostic::error("conflicting-runs", message)
        .file(shown(layer))
        .remedy("use --layer root if their root layers differ, or apply one run and fit the other again")
}

impl Job<'_> {
    fn destination(&mut self, target: &Target) -> Result<Destination> {
        let file = match target {
            Target::Root => return Ok(Destination::Layer(0)),
            Target::Defining => return Ok(Destination::Defining),
            Target::File(file) => file,
        };
        // A path from the stage's folder serves all the assets of a batch.
        let folder = folder_of(&self.tuning.stage);
        let find = |path: PathBuf| {
            self.asset
                .files
                .iter()
                .find(|file| real(&file.path) == path)
        };
        let Some(found) = find(real(file)).or_else(|| find(real(&folder.join(file)))) else {
            let names = name_list(self.asset.files.iter().map(|f| relative(&f.path, &folder)));
            return Diagnostic::error("unknown-layer", "the stage is not composed from this file")
                .file(file)
                .remedy(format!("give --layer root, defining, or one of {names}"))
                .fail();
        };
        let layers = &mut Arc::make_mut(&mut self.asset.stage).layers;
        let known = layers.iter().position(|layer| layer.file == found.path);
        // The stage lists only the layers that have specs so far.
        if known.is_none() {
            let is_text = is_text_layer(&read(&found.path)?.unwrap_or_default());
            layers.push(Layer {
                file: found.path.clone(),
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

    fn preview(&self, draft: &Draft) -> Result<Asset> {
        let Tuning { stage, options, .. } = self.tuning;
        usd::load_with(stage, options, draft.overrides(&self.asset))
    }

    fn draft_edits(&mut self, target: &Target) -> Result<Vec<Diagnostic>> {
        let destination = self.destination(target)?;
        let layer = self.tuning.tuned_layer();
        let edits = overrides(&read(&layer)?.unwrap_or_default());
        let edits = edits
            .map_err(|error| Diagnostic::error("usd-syntax", error.to_string()).file(layer))?;
        let mut lifted = BTreeSet::new();
        loop {
            let placement = place(&self.asset.stage, &edits, destination, &lifted)?;
            self.draft = Draft::default();
            for (&layer, patch) in &placement.patches {
                self.draft.patch(&self.asset, layer, patch)?;
            }
            let preview = self.preview(&self.draft)?;
            let known = lifted.len();
            let found = disagreements(&self.tuned.stage, &preview.stage).into_iter();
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

    /// Puts the run's provenance into the root layer, with the hashes that the asset will have.
    fn draft_record(&self, draft: &mut Draft) -> Result<()> {
        let Tuning {
            folder: run, pins, ..
        } = self.tuning;
        let (root, folder) = (&self.asset.stage.root, folder_of(&self.tuning.stage));
        let mut patch = Patch::default();
        patch.layer_data = Some((PROVENANCE_KEY.to_owned(), Vec::new()));
        let this_layer = hash_without_record(draft.patch(&self.asset, 0, &patch)?);

        let mut stage = stage_hashes(&self.asset, &folder);
        let mut before_apply = stage.clone();
        for (path, change) in draft.of(&self.asset) {
            let hash = change.after.as_deref().map(sha256);
            stage.extend(hash.map(|hash| (relative(&path, &folder), hash)));
        }
        stage.remove(&relative(root, &folder));
        before_apply.retain(|path, hash| stage.get(path) != Some(hash));
        let pins = Pins {
            root: relative(root, &folder),
            stage,
            telemetry: rebased(&pins.telemetry, run, &folder),
            mapping: rebased(&pins.mapping, run, &folder),
            recipe: rebased(&pins.recipe, run, &folder),
            layers: Default::default(),
            before_apply,
            this_layer,
            ..pins.clone()
        };
        let mut record = self.tuned.provenance.clone().unwrap_or_default();
        record["pins"] = serde_json::to_value(pins).expect("keys are strings");
        patch.layer_data = Some((PROVENANCE_KEY.to_owned(), usd::dictionary_lines(&record)));
        draft.patch(&self.asset, 0, &patch).map(drop)
    }

    /// Fails unless `found` composes to the values of the run's tuned layer.
    fn compare(&self, found: &Asset) -> Result<()> {
        let stage = &found.stage;
        let Some(Disagreement { prim, about }) =
            disagreements(&self.tuned.stage, stage).into_iter().next()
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
                "masked",
                format!("this stronger layer would mask the new {what}"),
            )
            .file(shown(layer))
            .remedy("use --layer defining, which edits the strongest opinion"),
            (_, Some(instance)) => below_instance(instance, &prim).file(&self.tuning.stage),
            _ => Diagnostic::error(
                "masked",
                format!("{what} would not compose as it does in tuned.usda"),
            )
            .file(&self.tuning.stage)
            .remedy(format!("choose another --layer, or {USE_THE_OVERLAY}")),
        };
        finding.prim(prim).fail()
    }

    /// What the user should know about the layers that this run writes.
    fn remarks(&self, draft: &Draft) -> Vec<Diagnostic> {
        let folder = folder_of(&self.tuning.stage);
        let mut findings = Vec::new();
        for (path, change) in draft
            .of(&self.asset)
            .filter(|(_, change)| change.before.is_some())
        {
            if !change.path.starts_with(&folder) {
                let message =
                    "this layer lies outside the asset's folder, where other assets may share it";
                let finding =
                    Diagnostic::warning("shared-layer", message).file(shown(&change.path));
                findings.push(finding.remedy("use --layer root to keep the edits to this asset"));
            }
            let mut layers = self.asset.stage.layers.iter();
            if layers.any(|layer| layer.file == path && layer.format == LayerFormat::Binary) {
                let message =
                    "a text layer takes this binary layer's name, over the unchanged original";
                let finding = Diagnostic::note("binary-layer", message).file(shown(&path));
                findings.push(
                    finding.remedy("keep the .original.usdc file beside it under version control"),
                );
            }
        }
        findings
    }
}
