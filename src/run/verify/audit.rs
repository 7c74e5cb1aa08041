//! Audits a run against the files as they are now.

use std::collections::HashMap;

use serde::Serialize;

use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::identify::{Change, Comparison, Estimate, Score};
use crate::model::{Articulation, Parameter, ParameterType};
use crate::run::engines;
use crate::run::fit::REPORT;
use crate::run::inputs::Inputs;
use crate::run::judgement::is_held;
use crate::run::store::stored::StoredRun;
use crate::usd::{self, Asset};
use crate::writeback::{Standing, State};

const VERSION: u32 = 1;
/// The share by which a recomputed figure may differ by default. Processors round differently,
/// and a free-running replay amplifies that.
pub const TOLERANCE: f64 = 0.01;
/// In a signal's units. Rounding alone leaves errors of this size.
const NEGLIGIBLE_ERROR: f64 = 1e-9;

/// One RMSE of a report, and what it comes to now; `null` where the replay diverges.
#[derive(Debug, Serialize)]
pub struct Figure {
    /// As in `tuned position`, or `tuned position of elbow`.
    pub name: String,
    pub reported: Option<f64>,
    pub recomputed: Option<f64>,
    pub agrees: bool,
    /// It is of one joint, not of the whole robot.
    #[serde(skip)]
    pub is_detail: bool,
}

#[derive(Debug, Serialize)]
pub struct Audit {
    pub schema_version: u32,
    pub state: State,
    pub accepted: bool,
    /// Empty if a pin is stale, since they would then be figures of something else.
    pub figures: Vec<Figure>,
    /// What has drifted, or a note of files that have changed without changing the physics.
    pub findings: Vec<Diagnostic>,
}

/// The report's estimates, each with its place in `robot`.
pub fn estimates<'a>(run: &'a StoredRun, robot: &Articulation) -> Vec<(Parameter, &'a Estimate)> {
    let reported = run.report.parameters.iter();
    let reported: HashMap<&str, &Estimate> = reported.map(|e| (e.name.as_str(), e)).collect();
    let all = ParameterType::fittable().flat_map(|kind| kind.parameters(robot));
    all.filter_map(|own| Some((own, *reported.get(own.label(robot).as_str())?)))
        .collect()
}

impl Figure {
    fn new(name: String, [reported, recomputed]: [Option<f64>; 2], tolerance: f64) -> Self {
        let agrees = match (reported, recomputed) {
            (Some(a), Some(b)) => (a - b).abs() <= tolerance * a.max(b) + NEGLIGIBLE_ERROR,
            (a, b) => a == b,
        };
        Self {
            name,
            reported,
            recomputed,
            agrees,
            is_detail: false,
        }
    }
}

/// One side of the report's comparison against that of a new one, overall and by joint.
fn figures_of(
    side: &str,
    pick: fn(&Change) -> Option<f64>,
    [then, now]: [&Comparison; 2],
    tolerance: f64,
) -> Vec<Figure> {
    let by_joint = then.joints.iter().map(|joint| {
        let same = now.joints.iter().find(|other| other.name == joint.name);
        (
            format!(" of {}", joint.name),
            &joint.signals,
            same.map(|same| &same.signals),
        )
    });
    let overall = (String::new(), &then.overall, Some(&now.overall));
    let mut figures = Vec::new();
    for (of, then, now) in [overall].into_iter().chain(by_joint) {
        figures.extend(then.iter().map(|(signal, change)| {
            let errors = [pick(change), now.and_then(|now| pick(now.get(signal)?))];
            Figure {
                is_detail: !of.is_empty(),
                ..Figure::new(format!("{side} {signal}{of}"), errors, tolerance)
            }
        }));
    }
    figures
}

impl StoredRun {
    /// The recordings as the fit saw them. Declared gains and a firmware's feedforward refer to
    /// the robot as it was authored, so an asset that has taken the edits is turned back first.
    pub fn inputs(&self, asset: &Asset, is_applied: bool) -> Result<Inputs> {
        let mut authored = asset.clone();
        if !is_applied && self.report.rebased_from.is_none() {
            return Inputs::for_asset(authored, &self.spec);
        }
        for (parameter, estimate) in estimates(self, &asset.robot) {
            if let Some(initial) = estimate.initial {
                parameter.set(&mut authored.robot, initial);
            }
        }
        let mut inputs = Inputs::for_asset(authored, &self.spec)?;
        self.forget_written_gains(&mut inputs);
        Ok(inputs)
    }

    /// Declared gains that the run wrote as a drive no longer stand for a recording's own.
    pub fn forget_written_gains(&self, inputs: &mut Inputs) {
        let joints = &inputs.robot.joints;
        for experiment in inputs.training.iter_mut().chain(&mut inputs.holdout) {
            let records = self.report.conditions.iter();
            let own = records.filter(|record| record.recording == experiment.recording.name);
            let names: Vec<&String> = own.flat_map(|record| record.gains.keys()).collect();
            experiment
                .gains
                .retain(|&joint, _| names.contains(&&joints[joint].name));
        }
    }

    /// Recomputes the report's figures, and says which of them or of its values do not hold.
    /// `asset` is the run's stage, which has taken the run's edits if `is_applied`.
    pub fn recompute(
        &self,
        asset: &Asset,
        is_applied: bool,
        tolerance: f64,
    ) -> Result<(Vec<Figure>, Vec<Diagnostic>)> {
        let (spec, report) = (&self.spec, &self.report);
        let inputs = self.inputs(asset, is_applied)?;
        let estimates = estimates(self, &asset.robot);
        // A report that does not set the recordings' terms apart has them in all its figures.
        let recorded = match report.with_recording_terms {
            Some(_) => asset.robot.clone(),
            None => with_reported_values(&asset.robot, &estimates),
        };
        let cutoff = report
            .cutoff
            .unwrap_or_else(|| spec.solver.cutoff_for(&inputs.training));
        let replay = |side, pick, robot: &Articulation| -> Result<Vec<Figure>> {
            let score = Score::of(&robot.as_recorded(&recorded), inputs.judged(), cutoff)?;
            let now = spec
                .acceptance
                .compare(robot, inputs.judged(), [&score; 2], None);
            Ok(figures_of(
                side,
                pick,
                [&report.validation_comparison, &now],
                tolerance,
            ))
        };

        let (mut figures, mut lost) = (Vec::new(), Vec::new());
        if !is_applied {
            figures = replay("untuned", |change| change.untuned, &inputs.robot)?;
        }
        // A run that was not accepted has no layer.
        if report.accepted {
            let layer = self.tuning().tuned_layer();
            let (stage, tuned) = match is_applied {
                true => (&spec.stage, asset.robot.clone()),
                false => (&layer, usd::load(&layer, &spec.stage_options)?.robot),
            };
            figures.extend(replay("tuned", |change| change.tuned, &tuned)?);
            for then in &report.also {
                let (now, _) = engines::replay(then, stage, spec, &inputs, &recorded, cutoff);
                figures.extend(then.rmse.iter().map(|(signal, &rmse)| {
                    let name = format!("tuned {signal} under {}", then.engine);
                    Figure::new(name, [Some(rmse), now.rmse.get(signal).copied()], tolerance)
                }));
            }
            lost = lost_values(&estimates, &tuned);
        }

        let drifted = figures.iter().filter(|figure| !figure.agrees);
        let drifted: Vec<&str> = drifted.map(|figure| figure.name.as_str()).collect();
        let faults = [
            ("errors come out otherwise than reported", drifted),
            ("values are not the reported ones", lost),
        ];
        let faults = faults.iter().filter(|(_, names)| !names.is_empty());
        let findings = faults.map(|(what, names)| {
            Diagnostic::error(Code::ReportDrift, format!("these {what}: {}", name_list(names)))
                .file(self.folder.join(REPORT))
                .remedy("restore the run's files or fit again; on another kind of processor, raise --tolerance")
        });
        let findings = findings.collect();
        Ok((figures, findings))
    }

    /// Checks the pins and then the figures. It writes nothing.
    pub fn audit(&self, tolerance: f64) -> Result<Audit> {
        let tuning = self.tuning();
        let mut audit = Audit {
            schema_version: VERSION,
            state: State::Drifted,
            accepted: self.report.accepted,
            figures: Vec::new(),
            findings: Vec::new(),
        };
        let standing = tuning.standing()?;
        audit.findings = tuning.stale_inputs(matches!(standing, Standing::Applied(..)))?;
        let (state, asset, notes) = match standing {
            Standing::Pending(asset) => (State::Pending, asset, Vec::new()),
            Standing::Applied(asset, notes) => (State::Applied, asset, notes),
            Standing::Drifted(reasons) => {
                audit.findings.extend(reasons);
                return Ok(audit);
            }
        };
        if audit.findings.is_empty() {
            (audit.figures, audit.findings) =
                self.recompute(&asset, state == State::Applied, tolerance)?;
        }
        if audit.findings.is_empty() {
            audit.state = state;
        }
        audit.findings.extend(notes);
        Ok(audit)
    }
}

pub fn with_reported_values(
    robot: &Articulation,
    estimates: &[(Parameter, &Estimate)],
) -> Articulation {
    let mut robot = robot.clone();
    for (parameter, estimate) in estimates {
        if let Some(value) = estimate.fitted {
            parameter.set(&mut robot, value);
        }
    }
    robot
}

fn lost_values<'a>(estimates: &[(Parameter, &'a Estimate)], tuned: &Articulation) -> Vec<&'a str> {
    let reported = with_reported_values(tuned, estimates);
    let lost = estimates.iter().filter(|(parameter, estimate)| {
        parameter.kind.is_written()
            && estimate.fitted.is_some()
            && !is_held(*parameter, &reported, tuned)
    });
    lost.map(|(_, estimate)| estimate.name.as_str()).collect()
}
