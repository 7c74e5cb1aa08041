//! Physics checks of props: drops, slides and negative controls.
//!
//! A recipe's `site` is loaded, `plan` makes cases of each of its props, every case is simulated,
//! and `score` judges it from its trace alone, so that `audit` can do so again later.

mod audit;
mod outcome;
mod page;
mod plan;
mod prop;
mod recipe;
mod score;
mod site;

use std::path::Path;

use rayon::prelude::*;

pub use self::audit::audit;
pub use self::outcome::{PROBE_REPORT, ProbeReport};
pub use self::recipe::{BUILT_IN, ProbeRecipe};
pub use self::site::pinned_recipe;

use self::outcome::{Outcome, VERSION};
use self::plan::{Case, is_case_name};
use self::prop::Placed;
use self::site::Site;
use super::Folder;
use crate::diagnostic::{Diagnostic, Error, Progress, Result};
use crate::dynamics::contact::{self, Reading};
use crate::model::Recording;
use crate::roots;
use crate::telemetry::write_csv;
use crate::writeback::paths::{relative, sha256};

const JUNIT: &str = "junit.xml";
const PAGE: &str = "report.html";
/// A case ends once its prop has been slower than this, m/s, for this long, s.
const AT_REST: (f64, f64) = (5e-5, 0.1);

/// Runs every case. With `out`, and whether to replace its files, also keeps them there.
pub fn probe(
    recipe: &ProbeRecipe,
    out: Option<(&Path, bool)>,
    progress: &Progress,
) -> Result<ProbeReport> {
    let folder = out
        .map(|(path, force)| Folder::open(path, force))
        .transpose()?;
    let mut site = Site::load(recipe)?;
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
    if let (Some(folder), Some((path, _))) = (folder, out) {
        keep(folder, path, &mut report, &traces, &site, &props)?;
    }
    Ok(report)
}

/// The trace, and why it ends early.
fn simulate(case: &Case, placed: &Placed) -> Result<(Recording, Option<Diagnostic>)> {
    let mut movers = placed.scene.clone();
    case.arrange(placed, &mut movers[placed.mover]);
    let (mut has_rested, timestep) = (placed.rest_watch(), movers[0].robot.stepping.timestep);
    let goes_on = |readings: &[&Reading]| !has_rested(readings, timestep) || case.kind.is_control();
    contact::record_while(&movers, case.seconds, goes_on)
}

fn keep(
    mut folder: Folder,
    path: &Path,
    report: &mut ProbeReport,
    traces: &[Recording],
    site: &Site,
    props: &[Placed],
) -> Result<()> {
    let text = |trace: &Recording| {
        let mut text = Vec::new();
        if !trace.time.is_empty() {
            write_csv(trace, &mut text).expect("memory takes any text");
        }
        (sha256(&text), text)
    };
    let texts: Vec<_> = traces.par_iter().map(text).collect();
    let mut names = [PROBE_REPORT, JUNIT, PAGE].map(str::to_owned).to_vec();
    for (outcome, (hash, text)) in report.cases.iter_mut().zip(texts) {
        let name = format!("{}.csv", outcome.case.name);
        folder.stage(&name, text)?;
        (outcome.trace, outcome.trace_sha256) = (Some(name.clone()), Some(hash));
        names.push(name);
    }
    let earlier = earlier_traces(path)?;
    let names: Vec<&str> = names.iter().chain(&earlier).map(String::as_str).collect();
    folder.spare(&names, site.files.iter().map(|file| &file.path))?;
    let pins = site
        .files
        .iter()
        .map(|file| (relative(&file.path, path), file.sha256.clone()));
    report.pins = pins.collect();
    report
        .recipe
        .change_paths(|file| relative(file, path).into());
    for file in report.findings.iter_mut().filter_map(|f| f.file.as_mut()) {
        *file = relative(file, path).into();
    }
    folder.stage(PAGE, page::html(report, traces, props))?;
    folder.stage(JUNIT, report.junit())?;
    folder.stage(PROBE_REPORT, format!("{:#}\n", serde_json::json!(report)))?;
    let replaced = [PROBE_REPORT]
        .into_iter()
        .chain(earlier.iter().map(String::as_str));
    folder.commit(&replaced.collect::<Vec<_>>())
}

/// The files in a folder that are named as a probe names its traces.
fn earlier_traces(folder: &Path) -> Result<Vec<String>> {
    let entries = roots::read_dir(folder).map_err(|cause| Error::io("list", folder, &cause))?;
    let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let is_trace = |name: &String| name.strip_suffix(".csv").is_some_and(is_case_name);
    Ok(names.filter(is_trace).collect())
}
