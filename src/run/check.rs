//! Data quality and identifiability, without fitting.

use super::inputs::Inputs;
use super::spec::RunSpec;
use crate::diagnostic::{Code, Progress, Result, Severity};
use crate::identify::{Study, Verdict};
use crate::report::{CHECK_VERSION, CheckReport, Simulation};

pub fn check(spec: &RunSpec, progress: &Progress) -> Result<CheckReport> {
    let inputs = Inputs::load(spec)?;
    let (estimates, presolve, found) = match Study::new(inputs.task(spec, progress)) {
        Ok(study) => study.check()?,
        // That a selection cannot be honoured is an answer to the question, not a failure to ask it.
        Err(error)
            if [Code::NoEffect, Code::UnstableActuator].contains(&error.diagnostic().code) =>
        {
            (Vec::new(), Vec::new(), vec![error.diagnostic().clone()])
        }
        Err(error) => return Err(error),
    };
    let findings = [inputs.findings, found].concat();
    Ok(CheckReport {
        schema_version: CHECK_VERSION,
        ok: findings
            .iter()
            .all(|finding| finding.severity != Severity::Error)
            && (estimates.iter())
                .all(|e| matches!(e.verdict, Verdict::Identifiable | Verdict::Weak)),
        simulation: Simulation::of(
            &spec.stage,
            &inputs.robot,
            spec.stage_options.actuator_runtime,
        ),
        parameters: estimates.into_iter().map(Into::into).collect(),
        presolve,
        telemetry: inputs.sources,
        findings,
    })
}
