//! Moves the edits of runs into their assets, in one transaction.

use std::collections::HashMap;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::edit::{Edit, Target};
use super::history::{read, remember};
use super::model_pin::ModelPin;
use super::pins::{Pins, rebased};
use super::record::draft_record;
use super::state::{Standing, Tuning};
use super::transaction::{Change, Lock, recover};
use crate::diagnostic::{Code, Diagnostic, Error, Result, name_list};
use crate::paths::{folder_of, real, shown};
use crate::roots;
use crate::usd::text::overrides;
use crate::usd::{self, Asset, Stage};

#[derive(Debug, Default)]
pub struct Applied {
    /// The layers that were written, or would be.
    pub changes: Vec<Change>,
    /// The runs that their assets had taken already.
    pub already: usize,
    pub findings: Vec<Diagnostic>,
}

/// The right to change some stages or, in a dry run, only to look.
pub(super) struct Access(Option<Lock>);

impl Access {
    /// Waits for other transactions. `findings` gets a warning for each that it had to undo.
    pub fn to(stages: &[&Path], dry_run: bool, findings: &mut Vec<Diagnostic>) -> Result<Self> {
        stages.iter().copied().try_for_each(roots::permit)?;
        if let Some(missing) = stages.iter().find(|stage| !stage.exists()) {
            return Err(Error::io("read the stage", missing, &NotFound.into()));
        }
        if dry_run || stages.is_empty() {
            for stage in stages {
                findings.extend(recover(stage)?);
            }
            return Ok(Self(None));
        }
        let lock = Lock::acquire(stages)?;
        findings.extend_from_slice(&lock.recovered);
        Ok(Self(Some(lock)))
    }

    /// Writes `draft`, as the next apply of each of the `stages`, unless `check` fails afterwards.
    pub fn commit<'a>(
        self,
        draft: Draft,
        stages: impl Iterator<Item = &'a Stage>,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<Change>> {
        let mut history = Vec::new();
        for stage in stages {
            let own: Vec<Change> = draft.of(stage).map(|(_, change)| change.clone()).collect();
            if !own.is_empty() {
                history.extend(remember(&stage.root, &own)?);
            }
        }
        let mut changes = draft.changes();
        let layers = changes.len();
        if let Some(lock) = self.0.filter(|_| layers > 0) {
            changes.extend(history);
            lock.commit(&changes, check)?;
            changes.truncate(layers);
        }
        Ok(changes)
    }
}

/// A run on its way into its asset.
struct Job<'a> {
    /// Among the runs given.
    index: usize,
    tuning: &'a Tuning,
    /// The run's tuned layer.
    tuned: Asset,
    edit: Edit<'a>,
}

impl Job<'_> {
    fn draft_record(&self, draft: &mut Draft) -> Result<()> {
        let Tuning {
            folder: run,
            pins,
            options,
            also,
            contact,
            ..
        } = self.tuning;
        let (stage, layer) = (&self.edit.stage, self.edit.record_layer());
        let folder = folder_of(&stage.layers[layer].file);
        let pins = Pins {
            telemetry: rebased(&pins.telemetry, run, &folder),
            mapping: rebased(&pins.mapping, run, &folder),
            recipe: rebased(&pins.recipe, run, &folder),
            layers: Default::default(),
            model: self
                .tuned
                .is_tuned()
                .then(|| ModelPin::of(&self.tuned, options, also, *contact)),
            ..pins.clone()
        };
        draft_record(draft, stage, layer, self.tuned.provenance.as_ref(), pins)
    }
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
    let stages: Vec<&Path> = tunings.iter().map(|own| own.stage.as_path()).collect();
    let access = Access::to(&stages, dry_run, &mut applied.findings)?;
    let (jobs, draft) = plan(tunings, target, &mut applied)?;
    applied.changes = access.commit(draft, jobs.iter().map(|job| &*job.edit.stage), || {
        for job in &jobs {
            let reopened = usd::load(&job.tuning.stage, &job.tuning.options)?;
            job.edit.compare(&reopened.stage)?;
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
    let mut by_root: HashMap<PathBuf, usize> = HashMap::new();
    let mut all = Draft::default();
    for (index, tuning) in tunings.iter().enumerate() {
        let asset = match tuning.standing()? {
            Standing::Pending(asset) => asset,
            Standing::Drifted(reasons) => return Err(stale(reasons, tuning)),
            Standing::Applied(..) => {
                applied.already += 1;
                continue;
            }
        };
        let reasons = tuning.stale_inputs(false)?;
        if !reasons.is_empty() {
            return Err(stale(reasons, tuning));
        }
        // One root layer holds the record of one run.
        match jobs.get(*by_root.entry(real(&tuning.stage)).or_insert(jobs.len())) {
            Some(twin) if twin.tuning.pins.run == tuning.pins.run => continue,
            Some(other) => {
                let remedy =
                    "apply one run's folder or, for units of one robot, the batch's fleet folder";
                return conflict(&tuning.stage, Some(other), tuning)
                    .remedy(remedy)
                    .fail();
            }
            None => {}
        }
        let layer = tuning.tuned_layer();
        let tuned = usd::load(&layer, &tuning.options)?;
        // The run may be from a release that did not check this.
        let unclamped = usd::check_limits(&asset, &tuned, &tuning.options, &tuning.fitted)?;
        applied.findings.extend(unclamped);
        let mut edit = Edit {
            root: &tuning.stage,
            options: &tuning.options,
            stage: asset.stage,
            wanted: tuned.stage.clone(),
            draft: Draft::default(),
        };
        let edits = overrides(&read(&layer)?.unwrap_or_default())
            .map_err(|error| Diagnostic::error(Code::UsdSyntax, error.to_string()).file(layer))?;
        applied.findings.extend(edit.place(&edits, target)?);
        all.merge(&edit.draft).map_err(|path| {
            conflict(
                &path,
                jobs.iter().find(|job| job.edit.draft.touches(&path)),
                tuning,
            )
        })?;
        jobs.push(Job {
            index,
            tuning,
            tuned,
            edit,
        });
    }

    // A record pins the final bytes of other layers, so a stage that is part of another goes first.
    jobs.sort_by_key(|job| job.edit.stage.files.len());
    for job in &jobs {
        job.draft_record(&mut all)?;
    }
    for Job { tuning, edit, .. } in &jobs {
        let preview = edit.preview(&all)?;
        if Pins::applied_to(&preview).is_none_or(|(pins, _)| pins.run != tuning.pins.run) {
            return conflict(&tuning.stage, None, tuning).fail();
        }
        edit.compare(&preview).map_err(|error| {
            let mut foreign = all.of(&edit.stage).map(|(_, change)| &change.path);
            let writer = |path: &PathBuf| {
                let other = jobs.iter().find(|other| other.edit.draft.touches(path))?;
                (!edit.draft.touches(path)).then(|| conflict(path, Some(other), tuning))
            };
            foreign.find_map(writer).map_or(error, Error::from)
        })?;
        applied.findings.extend(edit.remarks(&all));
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
    let name = |run: &Tuning| shown(&run.folder).display().to_string();
    let earlier = earlier.map_or("another run".to_owned(), |job| name(job.tuning));
    let message = format!(
        "{earlier} and {} need different contents in one shared layer",
        name(later)
    );
    Diagnostic::error(Code::ConflictingRuns, message)
        .file(shown(layer))
        .remedy("use --layer root if their root layers differ, or apply one run and fit the other again")
}
