//! Runs a probe, and keeps its report and traces in a folder.

use std::path::Path;

use rayon::prelude::*;

use super::Folder;
use crate::diagnostic::{Error, Progress, Result};
use crate::hashes::sha256;
use crate::model::Recording;
use crate::paths::relative;
use crate::probe::outcome::{PROBE_REPORT, ProbeReport};
use crate::probe::plan::is_case_name;
use crate::probe::{ProbeRecipe, Probed};
use crate::roots;
use crate::telemetry::write_csv;
use crate::writeback;

const JUNIT: &str = "junit.xml";

const PAGE: &str = "report.html";

/// Runs every case. With `out`, and whether to replace its files, also keeps them there.
pub fn probe(
    recipe: &ProbeRecipe,
    out: Option<(&Path, bool)>,
    progress: &Progress,
) -> Result<ProbeReport> {
    let folder = out
        .map(|(path, force)| Folder::open(path, force))
        .transpose()?;
    let stage = (!recipe.is_built_in).then_some(&recipe.stage);
    let robot = recipe.robot.as_ref().map(|robot| &robot.asset);
    let mut recovered = Vec::new();
    for pinned in stage.into_iter().chain(robot) {
        recovered.extend(writeback::recover(&pinned.path)?);
    }
    let mut probed = crate::probe::run(recipe, progress)?;
    probed.report.findings.splice(..0, recovered);
    if let (Some(folder), Some((path, _))) = (folder, out) {
        keep(folder, path, &mut probed)?;
    }
    Ok(probed.report)
}

fn keep(mut folder: Folder, path: &Path, probed: &mut Probed) -> Result<()> {
    let Probed {
        report,
        traces,
        props,
        files,
    } = probed;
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
    folder.spare(&names, files.iter().map(|file| &file.path))?;
    let pins = files
        .iter()
        .map(|file| (relative(&file.path, path), file.sha256.clone()));
    report.pins = pins.collect();
    report
        .recipe
        .change_paths(|file| relative(file, path).into());
    for file in report.findings.iter_mut().filter_map(|f| f.file.as_mut()) {
        *file = relative(file, path).into();
    }
    folder.stage(PAGE, crate::report::probe::html(report, traces, props))?;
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
