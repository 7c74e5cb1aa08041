//! Audits a run against the files as they are now.

use std::collections::HashMap;

use clap::ValueEnum;
use serde::Serialize;

use super::engines;
use super::fit::{REPORT, with_offsets};
use super::inputs::Inputs;
use super::stored::StoredRun;
use crate::diagnostic::{Diagnostic, Result, name_list};
use crate::identify::{Estimate, Score};
use crate::model::{Articulation, Parameter, ParameterType};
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
    /// What has drifted.
    pub findings: Vec<Diagnostic>,
}

/// The report's estimates, each with its place in `robot`.
fn estimates<'a>(run: &'a StoredRun, robot: &Articulation) -> Vec<(Parameter, &'a Estimate)> {
    let reported = run.report.parameters.iter();
    let reported: HashMap<&str, &Estimate> = reported.map(|e| (e.name.as_str(), e)).collect();
    let mut found = Vec::new();
    for &kind in ParameterType::value_variants() {
        let targets = if kind.is_inertial() {
            robot.links.len()
        } else {
            robot.joints.len()
        };
        for target in 0..targets {
            let parts = (0..kind.components().len()).map(|component| Parameter {
                target,
                kind,
                component,
            });
            found.extend(parts.filter_map(|p| Some((p, *reported.get(p.label(robot).as_str())?))));
        }
    }
    found
}

impl StoredRun {
    /// Recomputes the report's figures, and says which of them or of its values do not hold.
    /// `asset` is the run's stage, which has taken the run's edits if `is_applied`.
    pub fn recompute(
        &self,
        asset: &Asset,
        is_applied: bool,
        tolerance: f64,
    ) -> Result<(Vec<Figure>, Vec<Diagnostic>)> {
        let (spec, report) = (&self.spec, &self.report);
        let estimates = estimates(self, &asset.robot);
        // Declared gains and a firmware's feedforward refer to the robot as it was authored.
        let (mut authored, mut offsets) = (asset.clone(), asset.robot.clone());
        for &(parameter, estimate) in &estimates {
            match (estimate.initial, estimate.fitted) {
                (_, Some(offset)) if parameter.kind == ParameterType::EncoderOffset => {
                    parameter.set(&mut offsets, offset);
                }
                (Some(initial), _) if is_applied => parameter.set(&mut authored.robot, initial),
                _ => {}
            }
        }
        let mut inputs = Inputs::for_asset(authored, spec)?;
        // Declared gains that the run wrote as a drive no longer stand for a recording's own.
        for trial in inputs
            .training
            .iter_mut()
            .chain(&mut inputs.holdout)
            .filter(|_| is_applied)
        {
            let own = report
                .conditions
                .iter()
                .filter(|record| record.recording == trial.recording.name);
            let names: Vec<&String> = own.flat_map(|record| record.gains.keys()).collect();
            trial
                .gains
                .retain(|&joint, _| names.contains(&&asset.robot.joints[joint].name));
        }
        let layer = self.tuning().tuned_layer();
        let (tuned_stage, tuned) = match (is_applied, report.accepted) {
            (true, _) => (&spec.stage, Some(asset.robot.clone())),
            (false, true) => (&layer, Some(usd::load(&layer, &spec.stage_options)?.robot)),
            (false, false) => (&layer, None),
        };

        let cutoff = report
            .cutoff
            .unwrap_or_else(|| spec.solver.cutoff_for(&inputs.training));
        let mut figures = Vec::new();
        let mut check =
            |name: String, is_detail, reported: Option<f64>, recomputed: Option<f64>| {
                let agrees = match (reported, recomputed) {
                    (Some(a), Some(b)) => (a - b).abs() <= tolerance * a.max(b) + NEGLIGIBLE_ERROR,
                    (a, b) => a == b,
                };
                figures.push(Figure {
                    name,
                    reported,
                    recomputed,
                    agrees,
                    is_detail,
                });
            };
        let untuned = (!is_applied).then_some(&inputs.robot);
        let reported = &report.validation_comparison;
        for (side, robot) in [("untuned", untuned), ("tuned", tuned.as_ref())] {
            let Some(robot) = robot else { continue };
            let score = Score::of(&with_offsets(robot, &offsets), inputs.judged(), cutoff)?;
            let now = spec
                .acceptance
                .compare(robot, inputs.judged(), [&score, &score], None);
            let of_joints = reported.joints.iter().map(|joint| {
                let same = now.joints.iter().find(|other| other.name == joint.name);
                (
                    format!(" of {}", joint.name),
                    &joint.signals,
                    same.map(|same| &same.signals),
                )
            });
            let overall = (String::new(), &reported.overall, Some(&now.overall));
            for (of, then, now) in [overall].into_iter().chain(of_joints) {
                for (signal, change) in then {
                    let then = if side == "tuned" {
                        change.tuned
                    } else {
                        change.untuned
                    };
                    let now = now.and_then(|now| now.get(signal)?.tuned);
                    check(format!("{side} {signal}{of}"), !of.is_empty(), then, now);
                }
            }
        }
        for then in report.also.iter().filter(|_| tuned.is_some()) {
            let now = engines::replay(then.engine, tuned_stage, spec, &inputs, &offsets, cutoff);
            for (signal, &rmse) in &then.rmse {
                let name = format!("tuned {signal} under {}", then.engine);
                check(name, false, Some(rmse), now.rmse.get(signal).copied());
            }
        }

        let drifted = figures.iter().filter(|figure| !figure.agrees);
        let drifted: Vec<&str> = drifted.map(|figure| figure.name.as_str()).collect();
        let lost = tuned.map_or(Vec::new(), |tuned| {
            lost_values(&estimates, &with_offsets(&tuned, &offsets))
        });
        let faults = [
            ("errors come out otherwise than reported", drifted),
            ("values are not the reported ones", lost),
        ];
        let findings = faults
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(what, names)| {
                Diagnostic::error(
                    "report-drift",
                    format!("these {what}: {}", name_list(names)),
                )
                .file(self.folder.join(REPORT))
                .remedy("restore the run's files, or fit again")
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
            findings: tuning.stale_inputs()?,
        };
        let (state, asset) = match tuning.standing()? {
            Standing::Pending(asset) => (State::Pending, asset),
            Standing::Applied(asset) => (State::Applied, asset),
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
        Ok(audit)
    }
}

fn lost_values<'a>(estimates: &[(Parameter, &'a Estimate)], tuned: &Articulation) -> Vec<&'a str> {
    let mut reported = tuned.clone();
    for (parameter, estimate) in estimates {
        estimate
            .fitted
            .into_iter()
            .for_each(|value| parameter.set(&mut reported, value));
    }
    let lost = estimates.iter().filter(|(parameter, estimate)| {
        estimate.fitted.is_some() && !super::fit::is_held(*parameter, &reported, tuned)
    });
    lost.map(|(_, estimate)| estimate.name.as_str()).collect()
}
