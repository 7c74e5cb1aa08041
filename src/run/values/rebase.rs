//! Carries a run's values to a new revision of its asset.

use std::path::Path;

use super::carry::{Carried, Carry, Conflict, Keep, is_changed};
use super::drives;
use crate::diagnostic::{Code, Diagnostic, Progress, Result, name_list, rounded};
use crate::identify::{Estimate, Fit, Verdict};
use crate::model::{Articulation, Parameter};
use crate::paths::real;
use crate::report::Report;
use crate::run::engines;
use crate::run::fit::Run;
use crate::run::inputs::Inputs;
use crate::run::layers::sublayer_path;
use crate::run::spec::RunSpec;
use crate::run::store::edit_set::{EditSet, EditedValue, MadeBy, Stored};
use crate::run::store::folder::Folder;
use crate::run::store::stored::StoredRun;
use crate::usd::{Asset, StageOptions};
use crate::writeback;

pub struct Rebase<'a> {
    pub from: &'a Stored,
    pub stage: &'a Path,
    /// The run's own, with any that the user gave over them.
    pub options: StageOptions,
    pub keep: Option<Keep>,
    pub out: &'a Path,
    pub force: bool,
}

pub enum Rebased {
    /// Nothing was written.
    Conflicts(Vec<Conflict>),
    /// The recordings were at hand, and the folder is a run.
    Judged(Box<Report>),
    Unjudged(Box<EditSet>),
}

impl Rebase<'_> {
    /// Loads the new revision as the run read the old one, whatever its own defaults are now.
    fn load(&mut self) -> Result<Asset> {
        let asset = writeback::load(self.stage, &self.options)?;
        let (now, then) = (
            asset.robot.stepping,
            match self.from {
                Stored::Run(run) => Some(run.report.simulation.options()),
                Stored::Edits(_, set) if set.made_by == MadeBy::Set => None,
                Stored::Edits(_, set) => set.pins.model.as_ref().map(|model| model.options.clone()),
            },
        );
        let Some(then) = then.filter(|_| self.options.engine == self.from.tuning().options.engine)
        else {
            return Ok(asset);
        };
        let same = StageOptions {
            robot: self.options.robot.clone(),
            variants: self.options.variants.clone(),
            timestep: self.options.timestep.or(then.timestep),
            substeps: self.options.substeps.or(then.substeps),
            ..then
        };
        if same == self.options.fixed_to(&now) {
            return Ok(asset);
        }
        self.options = same;
        Asset::of(asset.stage, &self.options)
    }

    /// Fills the folder `out`, unless there are conflicts that `keep` does not settle.
    pub fn run(mut self, progress: &Progress) -> Result<Rebased> {
        if let Stored::Run(run) = self.from {
            run.demand_accepted("name an accepted run")?;
        }
        sublayer_path(self.stage, self.out)?;
        let tuning = self.from.tuning();
        if real(self.out) == real(&tuning.folder) {
            let error = Diagnostic::error(
                Code::OutputIsInput,
                "the rebase would replace the run that it starts from",
            );
            return error
                .file(self.out)
                .remedy("name another output folder")
                .fail();
        }
        let folder = Folder::open(self.out, self.force)?;
        let asset = self.load()?;
        let mut base = asset.simulable()?.clone();
        let (gains, also) = match self.from {
            Stored::Run(run) => (
                drives::gains_of(run, &base),
                engines::others(&run.spec, base.stepping.engine),
            ),
            Stored::Edits(_, set) => (set.given_gains.clone(), set.also.clone()),
        };
        let given_gains = drives::give(&mut base, &gains);

        let mut values = [self.from.values(), self.from.implied()].concat();
        drives::list_as_values(self.from.given_gains(), &base, &mut values);
        let mut carry = Carry::new(&values, &base);
        if carry.changed().all(|(at, _)| !at.kind.is_written()) && !carry.homeless.is_empty() {
            return Diagnostic::error(
                Code::OtherStage,
                "none of the run's joints and links is in this stage, by path or by name",
            )
            .file(self.stage)
            .remedy("name a revision of the run's own robot, or fit again")
            .fail();
        }
        if let Some(pin) = &tuning.pins.model {
            carry.compare_with(pin, &asset, &self.options)?;
        }
        match self.keep {
            None if !carry.conflicts.is_empty() => return Ok(Rebased::Conflicts(carry.conflicts)),
            Some(Keep::Asset) => carry.yield_to_asset(),
            _ => {}
        }
        let mut findings = self.remarks(&carry);

        if let Stored::Run(run) = self.from {
            let spec = RunSpec {
                stage: self.stage.to_owned(),
                stage_options: self.options.clone(),
                pins: Default::default(),
                checkpoint: None,
                ..run.spec.clone()
            };
            match recordings(run, &spec, &asset, &carry) {
                Ok(inputs) => {
                    let mut rebased = Run::new(&spec, &inputs, self.out, folder)?;
                    rebased.rebased_from = Some(run.report.pins.run.clone());
                    let cutoff = (run.report.cutoff)
                        .unwrap_or_else(|| spec.solver.cutoff_for(&inputs.training));
                    let fit = as_fit(run, &carry, &inputs.robot, findings);
                    return Ok(Rebased::Judged(Box::new(
                        rebased.conclude(&fit, cutoff, progress)?,
                    )));
                }
                Err(cause) => {
                    let cause = cause.diagnostic();
                    let message = format!(
                        "the values are not validated again, as the run's recordings cannot be used: {}",
                        cause.message
                    );
                    findings.push(Diagnostic {
                        file: cause.file.clone(),
                        ..Diagnostic::warning(Code::NotValidated, message)
                    });
                }
            }
        }
        if matches!(self.from, Stored::Edits(_, set) if set.made_by == MadeBy::Fleet) {
            let message =
                "a fleet's mean is carried, but not its spread, and it is not validated again";
            findings.push(
                Diagnostic::warning(Code::NotValidated, message)
                    .remedy("for both, run its batch on the new revision"),
            );
        }
        let robot = carry.robot();
        let written = carry.changed().filter(|(at, _)| at.kind.is_written());
        let turned_back = carry.turned_back(&base);
        let mut set = EditSet {
            values: written
                .map(|(at, _)| EditedValue::between(at, &turned_back, &robot))
                .collect(),
            given_gains,
            findings,
            ..EditSet::new(MadeBy::Rebase, self.stage, &self.options, &also)
        };
        set.write(&asset, &robot, folder, self.out)?;
        Ok(Rebased::Unjudged(Box::new(set)))
    }

    fn remarks(&self, carry: &Carry) -> Vec<Diagnostic> {
        let whose = if self.keep == Some(Keep::Run) {
            "the run's"
        } else {
            "the new revision's"
        };
        let remarks = [
            (
                Code::Conflict,
                format!("{whose} values are kept in these conflicts"),
                name_list(carry.conflicts.iter().map(|own| &own.name)),
            ),
            (
                Code::Rebased,
                "these values have no place in the new revision, and are dropped".to_owned(),
                name_list(&carry.homeless),
            ),
            (
                Code::Rebased,
                "the values were fitted before these changed".to_owned(),
                name_list(&carry.other_changes),
            ),
        ];
        let remarks = remarks.into_iter().filter(|(.., names)| !names.is_empty());
        let warning = |(code, what, names)| {
            let warning = Diagnostic::warning(code, format!("{what}: {names}")).file(self.stage);
            warning.remedy("a new fit would take that into account")
        };
        remarks.map(warning).collect()
    }
}

/// The run's recordings, matched to the new revision as it would be without the run's values.
fn recordings(run: &StoredRun, spec: &RunSpec, asset: &Asset, carry: &Carry) -> Result<Inputs> {
    if let Some(stale) = run.tuning().stale_inputs(true)?.into_iter().next() {
        return stale.fail();
    }
    let untuned = Asset {
        robot: carry.turned_back(&asset.robot),
        ..asset.clone()
    };
    let mut inputs = Inputs::for_asset(untuned, spec)?;
    inputs.refuse_faults()?;
    run.forget_written_gains(&mut inputs);
    inputs.asset = asset.clone();
    Ok(inputs)
}

/// The carried values as the result of a fit. Their ranges and verdicts are the run's.
fn as_fit(
    run: &StoredRun,
    carry: &Carry,
    untuned: &Articulation,
    mut findings: Vec<Diagnostic>,
) -> Fit {
    let mut robot = carry.robot();
    robot.contact.enabled = untuned.contact.enabled;
    robot.contact.frees_base = untuned.contact.frees_base;
    let estimate = |(&at, own): (&Parameter, &Carried)| {
        let here = Estimate::unchanged(at, untuned, Verdict::Unknown);
        let then = run
            .report
            .parameters
            .iter()
            .find(|then| then.name == own.value.name)?;
        let fitted = if is_changed(own.value) {
            then.fitted
        } else {
            here.initial
        };
        Some((
            at,
            Estimate {
                name: here.name,
                prim: here.prim,
                initial: here.initial,
                fitted,
                ..then.clone()
            },
        ))
    };
    let comparison = &run.report.validation_comparison;
    let error = comparison
        .overall
        .get(&comparison.primary)
        .and_then(|own| own.tuned);
    let message = format!(
        "values, ranges and verdicts are carried from {}, whose {} error was {}",
        run.folder.display(),
        comparison.primary,
        error.map_or("unknown".to_owned(), |error| rounded(error, 3)),
    );
    findings.push(Diagnostic::note(Code::Rebased, message));
    let disturbances = run.report.disturbances.iter().filter(|own| !own.holdout);
    Fit {
        robot,
        estimates: carry.values.iter().filter_map(estimate).collect(),
        model: Vec::new(),
        disturbances: disturbances.map(|own| own.stretch.clone()).collect(),
        searches: Vec::new(),
        findings,
    }
}
