//! Moves the edits of runs into their assets, in one transaction.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::history::remember;
use super::job::{Job, Target};
use super::pins::Pins;
use super::state::{Standing, Tuning};
use super::transaction::{Change, Lock, recover};
use crate::diagnostic::{Code, Diagnostic, Error, Result, name_list};
use crate::paths::{real, shown};
use crate::roots;
use crate::usd::{self, Asset};

#[derive(Debug, Default)]
pub struct Applied {
    /// The layers that were written, or would be.
    pub changes: Vec<Change>,
    /// The runs that their assets had taken already.
    pub already: usize,
    pub findings: Vec<Diagnostic>,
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
    stages.iter().copied().try_for_each(roots::permit)?;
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
        // The run may be from a release that did not check this.
        let unclamped = usd::check_limits(&job.asset, &job.tuned, &tuning.options, &tuning.fitted)?;
        applied.findings.extend(unclamped);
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
        let preview = job.preview(&all)?;
        if Pins::applied_to(&preview).is_none_or(|(pins, _)| pins.run != job.tuning.pins.run) {
            return conflict(&job.tuning.stage, None, job.tuning).fail();
        }
        job.compare(&preview).map_err(|error| {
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
