//! Gathers what a run's page and plots show beyond its report.

use rayon::prelude::*;

use super::inputs::Inputs;
use crate::diagnostic::Result;
use crate::identify::Traces;
use crate::model::Articulation;
use crate::report::{Report, View, shown_recordings};
use crate::writeback::diff::rows_between;

/// The name and text of each file. `robots` are the untuned and the tuned one, as they were judged.
pub fn present(
    report: &Report,
    inputs: &Inputs,
    robots: &[Articulation; 2],
    layer: &str,
    cutoff: f64,
) -> Result<Vec<(&'static str, String)>> {
    let experiments = inputs.judged();
    let names: Vec<&str> = experiments
        .iter()
        .map(|own| &own.recording.name[..])
        .collect();
    let traces: Vec<Traces> = shown_recordings(&report.validation_comparison, &names)
        .into_par_iter()
        .map(|place| Traces::of(robots.each_ref(), &experiments[place], cutoff))
        .collect::<Result<_>>()?;
    let view = View {
        report,
        robot: &robots[0],
        traces: &traces,
        differences: &rows_between(&inputs.asset.robot, &robots[1]),
        layer,
    };
    Ok(view.files())
}
