//! Data quality and identifiability, without writing anything.

use super::inputs::Inputs;
use super::spec::RunSpec;
use crate::diagnostic::{Code, Progress, Result, Severity};
use crate::identify::{Study, Verdict};
use crate::model::ParameterType;
use crate::report::{CHECK_VERSION, CheckReport, Prospect};

pub fn check(spec: &RunSpec, progress: &Progress) -> Result<CheckReport> {
    let inputs = Inputs::load(spec)?;
    let (estimates, model, searches, found) = match Study::new(inputs.task(spec, progress)) {
        Ok(study) => {
            let mut fit = study.check()?;
            inputs.tailor(spec, &mut fit);
            (fit.estimates, fit.model, fit.searches, fit.findings)
        }
        // That a selection cannot be honoured is an answer to the question, not a failure to ask it.
        Err(error)
            if [Code::NoEffect, Code::UnstableActuator].contains(&error.diagnostic().code) =>
        {
            (
                Vec::new(),
                Vec::new(),
                Vec::new(),
                vec![error.diagnostic().clone()],
            )
        }
        Err(error) => return Err(error),
    };
    let simulation = inputs.simulation(&spec.stage);
    let findings = [inputs.findings, found].concat();
    let mut parameters: Vec<Prospect> = estimates.into_iter().map(|(_, own)| own.into()).collect();
    // Who names both dampings asks how well the data tells them apart, not which one a fit moves.
    for own in parameters.iter_mut().filter(|_| !spec.select.is_empty()) {
        if (own.param_type, own.verdict) == (ParameterType::JointDamping, Verdict::HeldBack)
            && !own.confounded_with.is_empty()
        {
            own.verdict = Verdict::Weak;
        }
    }
    Ok(CheckReport {
        schema_version: CHECK_VERSION,
        ok: findings
            .iter()
            .all(|finding| finding.severity != Severity::Error)
            && (parameters.iter())
                .all(|own| !matches!(own.verdict, Verdict::NotIdentifiable | Verdict::Unknown)),
        simulation,
        model,
        parameters,
        presolve: searches.into_iter().map(|own| own.presolve).collect(),
        telemetry: inputs.sources,
        findings,
    })
}
