//! The main job: fit, write a layer, reopen it, and judge it on held-out data.

use std::path::Path;

use serde_json::json;

use super::engines;
use super::inputs::Inputs;
use super::judgement::judge;
use super::next_steps::{RunFiles, next_steps};
use super::presentation::present;
use super::saturation;
use super::spec::RunSpec;
use super::store::checkpoint::fit_resumably;
use super::store::folder::Folder;
use super::store::pins::pins_of;
use crate::diagnostic::{Progress, Result, Stage};
use crate::hashes;
use crate::identify::Study;
use crate::paths;
use crate::report::{Report, VIEW_FILES};
use crate::usd::{self, Edits};
use crate::writeback;

pub const TUNED: &str = writeback::TUNED_LAYER;
pub const EDITS: &str = "edits.usda";
pub const REPORT: &str = "report.json";
pub const RUN_SPEC: &str = "run_spec.json";

/// The report is removed first and written last, so that a folder with one is whole.
pub fn outputs() -> Vec<&'static str> {
    [&[REPORT, TUNED, EDITS, RUN_SPEC][..], &VIEW_FILES].concat()
}

/// Runs `spec` and fills the folder `out`. Nothing is left there if it fails or is cancelled.
pub fn fit(spec: &RunSpec, out: &Path, force: bool, progress: &Progress) -> Result<Report> {
    let mut folder = Folder::open(out, force)?;
    progress.report(Stage::Loading);
    let inputs = Inputs::load(spec)?;
    inputs.refuse_faults()?;
    // The run spec's own check cannot see a runtime that the asset remembers.
    let mut resolved = spec.clone();
    resolved.stage_options = spec
        .stage_options
        .with_conventions_of(&inputs.robot.stepping);
    resolved.check()?;
    let stage_files = inputs.asset.files.iter().map(|file| &file.path);
    folder.spare(&outputs(), stage_files.chain(&inputs.telemetry_files))?;
    let mut pins = pins_of(spec, &inputs, out)?;
    let study = Study::new(inputs.task(spec, progress))?;
    let mut fit = fit_resumably(&study, spec, &inputs)?;
    inputs.tailor(spec, &mut fit);

    progress.report(Stage::Validating);
    let stepping = inputs.robot.stepping;
    let also = engines::others(spec, stepping.engine);
    let edits = Edits::between(&inputs.asset, &fit.robot, &also)?;
    let overrides = edits.session_text(&inputs.asset, &json!({}));
    pins.identify(&overrides);
    let provenance = json!({
        "version": 1,
        "tool_version": env!("CARGO_PKG_VERSION"),
        "engine": stepping.engine,
        "timestep": stepping.timestep,
    "conventions": usd::Conventions::to_record(&stepping),
        "validation": if inputs.holdout.is_empty() { crate::identify::NOT_A_HOLDOUT } else { "holdout" },
        "also": (!also.is_empty()).then_some(&also),
        "pins": pins,
    });
    let sublayer = paths::relative(&spec.stage, out);
    let sublayer = if sublayer.starts_with(['.', '/']) {
        sublayer
    } else {
        format!("./{sublayer}")
    };
    let overlay = edits.overlay_text(&inputs.asset, &sublayer, &provenance);
    let session = edits.session_text(&inputs.asset, &provenance);
    let layer = folder.stage(TUNED, &overlay)?;
    folder.stage(EDITS, &session)?;
    let reopened = usd::load(&layer, &spec.stage_options)?;

    let estimates = fit.estimates.iter();
    let fitted: Vec<_> = estimates
        .map(|(_, e)| (e.prim.clone(), e.param_type))
        .collect();
    let unclamped = usd::check_limits(&inputs.asset, &reopened, &spec.stage_options, &fitted)?;

    let replay = |&engine| {
        let plan = engines::planned(engine, spec);
        engines::replay(&plan, &layer, spec, &inputs, &inputs.robot, study.cutoff)
    };
    let (replays, left_out): (Vec<_>, Vec<_>) = also.iter().map(replay).unzip();
    let reopened = reopened.simulable()?;
    let robots = [&inputs.robot, reopened].map(Clone::clone);
    let mut report = judge(spec, &inputs, &fit, reopened, study.cutoff)?;
    report.findings.extend(edits.findings);
    report.findings.extend(unclamped);
    report
        .findings
        .extend(saturation::version_doubt(reopened, inputs.judged()));
    report.findings.extend(left_out.into_iter().flatten());
    let doubts = replays
        .iter()
        .filter_map(|replay| engines::poor_transfer(replay, &report.validation_comparison));
    report.findings.extend(doubts);
    (report.also, report.pins) = (replays, pins);
    if report.accepted {
        let layers = [(TUNED, overlay), (EDITS, session)];
        report.pins.layers = layers
            .map(|(name, text)| (name.to_owned(), hashes::sha256(text.as_bytes())))
            .into();
    } else {
        folder.unstage(TUNED);
        folder.unstage(EDITS);
    }
    let files = RunFiles {
        folder: out,
        spec: &out.join(RUN_SPEC),
        layer: &out.join(TUNED),
    };
    report.next_steps = next_steps(&report, spec, &inputs, &fit, &files);
    let stored = report.seen_from(out);
    for (name, text) in present(&stored, &inputs, &robots, &overrides, study.cutoff)? {
        folder.stage(name, text)?;
    }
    folder.stage(RUN_SPEC, spec.text_for(out))?;
    folder.stage(REPORT, report.text_for(out))?;
    progress.checkpoint()?;
    folder.commit(&outputs())?;
    Ok(report)
}
