//! Judges an asset on recordings, under thresholds.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::identify::{Purpose, Score, Signal};
use crate::report::Simulation;
use crate::run::inputs::Inputs;
use crate::run::spec::RunSpec;

const VERSION: u32 = 1;

/// One signal of one recording against its threshold.
#[derive(Debug, Serialize)]
pub struct GateCheck {
    pub recording: String,
    pub signal: Signal,
    /// `null` where the replay diverges.
    pub rmse: Option<f64>,
    pub max_rmse: f64,
    pub passed: bool,
}

#[derive(Debug, Serialize)]
pub struct Gate {
    pub schema_version: u32,
    pub passed: bool,
    #[serde(flatten)]
    pub simulation: Simulation,
    pub checks: Vec<GateCheck>,
    pub findings: Vec<Diagnostic>,
}

/// Replays each of the spec's recordings on its stage. Every one must keep within the `limits`.
pub fn gate(spec: &RunSpec, limits: &BTreeMap<Signal, f64>) -> Result<Gate> {
    let (mut checks, mut findings, mut simulation) = (Vec::new(), Vec::new(), None);
    for source in &spec.telemetry {
        let alone = RunSpec {
            telemetry: vec![source.clone()],
            ..spec.clone()
        };
        let inputs = Inputs::load_uncut(&alone, Purpose::Compare { finds_gains: false })?;
        let experiments = &inputs.training;
        let score = Score::of(
            &inputs.robot,
            experiments,
            spec.solver.cutoff_for(experiments),
        )?;
        for (&signal, &max_rmse) in limits {
            let Some(rmse) = score.rmse(signal) else {
                let present = Signal::ALL
                    .iter()
                    .filter(|&&other| score.rmse(other).is_some());
                return Diagnostic::error(
                    Code::NoSignal,
                    format!("the replay has no {signal} to compare"),
                )
                .file(&source.path)
                .remedy(format!(
                    "set a limit on one of: {}; torque needs --torque-semantics",
                    name_list(present.map(Signal::to_string))
                ))
                .fail();
            };
            checks.push(GateCheck {
                recording: source.path.display().to_string(),
                signal,
                rmse: rmse.is_finite().then_some(rmse),
                max_rmse,
                passed: rmse <= max_rmse,
            });
        }
        simulation = Some(inputs.simulation(&spec.stage));
        let new: Vec<Diagnostic> = inputs
            .findings
            .into_iter()
            .filter(|f| !findings.contains(f))
            .collect();
        findings.extend(new);
    }
    Ok(Gate {
        schema_version: VERSION,
        passed: checks.iter().all(|check| check.passed),
        simulation: simulation.ok_or_else(|| {
            Diagnostic::error(Code::Usage, "no recording is named").remedy("pass --holdout")
        })?,
        checks,
        findings,
    })
}
