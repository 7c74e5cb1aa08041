//! One layer for several units of a robot, from the accepted runs of a batch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::drives;
use crate::diagnostic::{Code, Diagnostic, Error, Progress, Result, name_list};
use crate::identify::Score;
use crate::model::{Articulation, Joint, Parameter};
use crate::paths::real;
use crate::randomize::mean_of_units;
use crate::roots;
use crate::run::batch::{self, Status};
use crate::run::engines;
use crate::run::fit::outputs;
use crate::run::store::accepted::AcceptedRun;
use crate::run::store::edit_set::{EditSet, EditedValue, MadeBy, Unit};
use crate::run::store::folder::Folder;
use crate::run::store::stored::StoredRun;
use crate::run::verify::audit::estimates;
use crate::signal::extremes;
use crate::usd::{self, Edits, Overrides};
use crate::writeback::Standing;
use crate::writeback::pins::rebased;

/// Of a fleet's folder in its batch, alone or before the stage's name.
const NAME: &str = "fleet";

/// The runs of one robot of one stage, each with its name in the batch.
#[derive(Default)]
struct Fleet {
    runs: Vec<(String, StoredRun)>,
    /// The names of those that were not accepted.
    left_out: Vec<String>,
}

/// Runs are units if they read one stage alike, each with recordings of its own.
fn fleets_in(batch: &Path) -> Result<Vec<Fleet>> {
    let mut fleets: BTreeMap<(PathBuf, String), Fleet> = BTreeMap::new();
    for (outcome, folder) in batch::results_in(batch)?.unwrap_or_default() {
        let Some(run) = StoredRun::read(&folder)
            .ok()
            .filter(|_| matches!(outcome.status, Status::Accepted | Status::Rejected))
        else {
            continue;
        };
        let simulation = &run.report.simulation;
        let reading = format!(
            "{} {:?} {:?}",
            simulation.robot,
            simulation.options(),
            run.report.pins.variants
        );
        let fleet = fleets.entry((real(&run.spec.stage), reading)).or_default();
        let recordings = |run: &StoredRun| {
            run.report
                .pins
                .telemetry
                .values()
                .cloned()
                .collect::<BTreeSet<_>>()
        };
        if !run.report.accepted {
            fleet.left_out.push(outcome.name);
        } else if fleet
            .runs
            .iter()
            .all(|(_, other)| recordings(other) != recordings(&run))
        {
            fleet.runs.push((outcome.name, run));
        }
    }
    Ok(fleets
        .into_values()
        .filter(|fleet| fleet.runs.len() > 1)
        .collect())
}

/// The sample standard deviation.
fn deviation(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (values.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64).sqrt()
}

fn judged(name: &str, run: &StoredRun, robot: &Articulation) -> Unit {
    let comparison = &run.report.validation_comparison;
    let change = comparison.overall.get(&comparison.primary);
    let replay = || {
        let AcceptedRun { inputs, cutoff, .. } = AcceptedRun::load(&run.folder, &run.spec).ok()?;
        Score::of(robot, inputs.judged(), cutoff)
            .ok()?
            .rmse(comparison.primary)
    };
    Unit {
        name: name.to_owned(),
        signal: comparison.primary,
        untuned: change.and_then(|own| own.untuned),
        own: change.and_then(|own| own.tuned),
        fleet: replay().filter(|error| error.is_finite()),
    }
}

impl Fleet {
    /// Each unit's tuned robot. Where a unit's run knows nothing of a joint, it gets the others' mean.
    fn robots(&self, authored: &Articulation) -> Result<(Vec<Articulation>, BTreeSet<Parameter>)> {
        let (mut robots, mut parameters, mut joints) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (_, run) in &self.runs {
            let robot = usd::load(&run.tuning().tuned_layer(), &run.spec.stage_options)?.robot;
            let own = estimates(run, &robot)
                .into_iter()
                .filter(|(at, _)| at.kind.is_written());
            parameters.extend(
                own.filter(|(_, own)| own.fitted != own.initial)
                    .map(|(at, _)| at),
            );
            let compared = &run.report.validation_comparison.joints;
            let is_recorded = |joint: &Joint| compared.iter().any(|own| own.name == joint.name);
            joints.push(authored.joints.iter().map(is_recorded).collect::<Vec<_>>());
            robots.push(robot);
        }
        for parameter in parameters.iter().filter(|own| own.kind.is_of_joint()) {
            let recorded = |unit: usize| joints[unit][parameter.target];
            let units = (0..robots.len()).filter(|&unit| recorded(unit));
            let known: Vec<f64> = units
                .filter_map(|unit| parameter.get(&robots[unit]))
                .collect();
            for unit in (0..robots.len()).filter(|&unit| !recorded(unit) && !known.is_empty()) {
                let joint = &mut robots[unit].joints[parameter.target];
                joint.actuator = joint
                    .actuator
                    .take()
                    .or(authored.joints[parameter.target].actuator.clone());
                parameter.set(
                    &mut robots[unit],
                    known.iter().sum::<f64>() / known.len() as f64,
                );
            }
        }
        // A limit that only some units found has no mean.
        parameters.retain(|own| {
            robots
                .iter()
                .all(|robot| own.get(robot).is_some_and(f64::is_finite))
        });
        Ok((robots, parameters))
    }

    fn write(&self, out: &Path, progress: &Progress) -> Result<EditSet> {
        let first = &self.runs[0].1;
        let mut asset = None;
        for (_, run) in &self.runs {
            asset = match run.tuning().standing()? {
                Standing::Pending(asset) => Some(asset),
                _ => {
                    let message = "the asset has changed since this unit was fitted";
                    return Diagnostic::error(Code::StalePin, message)
                        .file(&run.folder)
                        .fail();
                }
            };
        }
        let asset = asset.expect("a fleet has runs");
        let (options, mut base) = (&first.spec.stage_options, asset.robot.clone());
        let also = engines::others(&first.spec, base.stepping.engine);
        let mut set = EditSet::new(MadeBy::Fleet, &first.spec.stage, options, &also);
        for (_, run) in &self.runs {
            let gains = drives::gains_of(run, &base);
            set.given_gains.extend(drives::give(&mut base, &gains));
            let (pins, own) = (&mut set.pins, &run.report.pins);
            pins.telemetry
                .extend(rebased(&own.telemetry, &run.folder, out));
            pins.mapping.extend(rebased(&own.mapping, &run.folder, out));
            pins.recipe.extend(rebased(&own.recipe, &run.folder, out));
            pins.units.push(own.spec.clone());
            base.contact.enabled |= run.report.simulation.contact;
        }
        let (robots, parameters) = self.robots(&base)?;
        let robot = mean_of_units(&base, &robots, &parameters);
        let value = |&parameter: &Parameter| {
            let by_unit: Vec<f64> = robots.iter().filter_map(|own| parameter.get(own)).collect();
            EditedValue {
                spread: Some(extremes(by_unit.iter().copied())),
                deviation: Some(deviation(&by_unit)),
                by_unit,
                ..EditedValue::between(parameter, &base, &robot)
            }
        };
        set.values = parameters.iter().map(value).collect();

        let written =
            Edits::between(&asset, &robot, &also)?.preview(&asset, options, Overrides::new())?;
        for (name, run) in &self.runs {
            progress.checkpoint()?;
            set.units.push(judged(name, run, written.simulable()?));
        }
        let gains = |unit: &Unit| {
            unit.fleet
                .is_some_and(|error| unit.untuned.is_none_or(|untuned| error < untuned))
        };
        let unproved =
            set.units.iter().zip(&self.runs).filter(|(unit, (_, run))| {
                !(gains(unit) && run.report.validation_comparison.holdout)
            });
        let unproved = name_list(unproved.map(|(unit, _)| &unit.name));
        set.validated = unproved.is_empty();
        let remarks = [
            (
                "the fleet's layer is not shown to lower the holdout error of",
                unproved,
            ),
            (
                "the fleet leaves out the runs that were not accepted:",
                name_list(&self.left_out),
            ),
        ];
        for (what, names) in remarks.into_iter().filter(|(_, names)| !names.is_empty()) {
            set.findings
                .push(Diagnostic::warning(Code::Fleet, format!("{what} {names}")).file(out));
        }
        set.write(&asset, &robot, Folder::open(out, true)?, out)?;
        Ok(set)
    }
}

/// Writes a folder into a finished batch for each of its fleets. A fleet that cannot be made is a
/// warning, since its units' own runs stand.
pub fn write_all(
    batch: &Path,
    progress: &Progress,
) -> Result<Vec<(PathBuf, Result<EditSet, Diagnostic>)>> {
    remove_outdated(batch)?;
    let fleets = fleets_in(batch)?;
    let runs = batch::results_in(batch)?.unwrap_or_default();
    let mut taken: BTreeSet<String> = runs
        .into_iter()
        .map(|(run, _)| run.name.to_lowercase())
        .collect();
    let mut written = Vec::new();
    for fleet in &fleets {
        let stem = fleet.runs[0]
            .1
            .spec
            .stage
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let mut name = if fleets.len() == 1 {
            NAME.to_owned()
        } else {
            format!("{NAME}-{stem}")
        };
        while !taken.insert(name.to_lowercase()) {
            name.push('+');
        }
        let out = batch.join(name);
        let warning = |cause: Error| {
            let cause = cause.diagnostic();
            let message = format!("no layer is made for the fleet: {}", cause.message);
            Diagnostic {
                file: cause.file.clone(),
                ..Diagnostic::warning(Code::Fleet, message)
            }
        };
        let set = fleet.write(&out, progress).map_err(warning);
        progress.checkpoint()?;
        written.push((out, set));
    }
    Ok(written)
}

/// The fleet that `folder` is, or those of the batch there.
pub fn all_in(folder: &Path) -> Result<Vec<(PathBuf, EditSet)>> {
    let mut folders = vec![folder.to_owned()];
    if batch::results_in(folder)?.is_some() {
        let entries =
            roots::read_dir(folder).map_err(|cause| Error::io("read the batch", folder, &cause))?;
        folders = entries.flatten().map(|entry| entry.path()).collect();
        folders.sort();
    }
    let mut fleets = Vec::new();
    for folder in folders {
        let set = EditSet::read(&folder)?.filter(|own| own.made_by == MadeBy::Fleet);
        fleets.extend(set.map(|set| (folder, set)));
    }
    Ok(fleets)
}

/// Removes the fleets of earlier batches, but for one that its asset holds.
fn remove_outdated(batch: &Path) -> Result<()> {
    for (folder, set) in all_in(batch)? {
        if !matches!(set.tuning(&folder).standing(), Ok(Standing::Applied(..))) {
            Folder::open(&folder, true)?.commit(&outputs())?;
            // One with other files in it stays.
            let _ = std::fs::remove_dir(&folder);
        }
    }
    Ok(())
}

/// The fleet in `folder`, or that of the batch there; `None` for any other folder. Of several,
/// `stage` picks one.
pub fn find(folder: &Path, stage: Option<&Path>) -> Result<Option<(PathBuf, EditSet)>> {
    let mut fleets = all_in(folder)?;
    if batch::results_in(folder)?.is_none() {
        return Ok(fleets.pop());
    }
    fleets.retain(|(_, set)| stage.is_none_or(|stage| real(stage) == real(&set.stage)));
    let (message, remedy) = match fleets.len() {
        1 => return Ok(fleets.pop()),
        0 => (
            "the batch has no fleet: no two accepted runs are of one stage".to_owned(),
            "name one run's folder".to_owned(),
        ),
        many => (
            format!("the batch has {many} fleets"),
            format!(
                "name one: {}",
                name_list(fleets.iter().map(|own| own.0.display().to_string()))
            ),
        ),
    };
    Diagnostic::error(Code::Fleet, message)
        .file(folder)
        .remedy(remedy)
        .fail()
}
