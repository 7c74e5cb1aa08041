//! Physics checks of props: drops, slides and negative controls.
//!
//! A recipe's `scene` is loaded, `plan` makes cases of each of its props, every case is simulated,
//! and `score` judges it from its trace alone, so that `verify` can do so again later.

pub mod outcome;
pub mod plan;
pub mod prop;
mod recipe;
mod scene;
pub mod score;

use rayon::prelude::*;

pub use self::outcome::{PROBE_REPORT, ProbeReport};
pub use self::recipe::{BUILT_IN, ProbeRecipe};
pub use self::scene::pinned_recipe;

use self::outcome::{Outcome, VERSION};
use self::plan::Case;
use self::prop::Placed;
use self::scene::ProbeScene;
use crate::diagnostic::{Diagnostic, Progress, Result};
use crate::dynamics::contact::{self, Reading};
use crate::model::Recording;
use crate::usd::SourceFile;

/// Everything that a probe found.
pub struct Probed {
    pub report: ProbeReport,
    /// One for each case.
    pub traces: Vec<Recording>,
    pub props: Vec<Placed>,
    /// Every file that the scene is composed from.
    pub files: Vec<SourceFile>,
}

/// Runs every case.
pub fn run(recipe: &ProbeRecipe, progress: &Progress) -> Result<Probed> {
    let mut site = ProbeScene::load(recipe)?;
    let props = site.props(recipe)?;
    let cases = plan::cases(recipe, &props, &mut site)?;
    let stepping = site.movers[0].robot.stepping;
    let mut report = ProbeReport {
        schema_version: VERSION,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        recipe: recipe.clone(),
        engine: stepping.engine,
        timestep: stepping.timestep,
        props: props.iter().map(|placed| placed.prop.clone()).collect(),
        findings: site.findings.clone(),
        totals: Default::default(),
        cases: Vec::new(),
        pins: Default::default(),
    };
    let run = |case: Case| {
        progress.checkpoint()?;
        let (trace, error) = simulate(&case, &props[case.prop])?;
        Ok((Outcome::of(case, &trace, error, &report), trace))
    };
    let runs: Vec<(Outcome, Recording)> = cases.into_par_iter().map(run).collect::<Result<_>>()?;
    let traces: Vec<Recording>;
    (report.cases, traces) = runs.into_iter().unzip();
    report.totals = report.count();
    Ok(Probed {
        report,
        traces,
        props,
        files: site.files,
    })
}

/// The trace, and why it ends early.
fn simulate(case: &Case, placed: &Placed) -> Result<(Recording, Option<Diagnostic>)> {
    let mut movers = placed.scene.clone();
    case.arrange(placed, &mut movers[placed.mover]);
    let (mut has_rested, timestep) = (placed.rest_watch(), movers[0].robot.stepping.timestep);
    let goes_on = |readings: &[&Reading]| !has_rested(readings, timestep) || case.kind.is_control();
    contact::record_while(&movers, case.seconds, goes_on)
}
